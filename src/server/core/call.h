#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/core/call_memory.h"
#include "server/core/channel.h"
#include "server/core/clock.h"
#include "server/core/event_stream.h"
#include "server/core/service.h"
#include "server/http/message.h"
#include "server/json/field.h"
#include "server/json/json_text.h"
#include "server/monitor/request_record.h"
#include "server/routes.h"

namespace qwick::server {

// One request, as its route sees it. Whatever waits here throws a Refusal once the client has left or the server stops.
class Call {
 public:
  // `route` is null if there is none. `headers` go into any response.
  Call(Service& service, const Route* route, http::Request request, std::shared_ptr<Channel> channel,
       http::Headers headers);

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Service& service() const { return service_; }
  Model& model() const { return *service_.model; }
  const std::string& path() const { return request_.path; }
  std::optional<std::string_view> header(std::string_view name) const { return request_.header(name); }
  CallMemory& memory() { return memory_; }
  RequestRecord& record() { return record_; }
  const std::shared_ptr<Wakeup>& wakeup() const { return channel_->wakeup(); }

  // The key that it has brought, if the server has any. What one key's clients have sent is hidden from all others.
  std::string_view key() const { return key_; }
  // Stands for the key and the body's cache_salt.
  const std::string& cache_salt() const { return cache_salt_; }
  // Tells the model whose request this is.
  void sign(GenerateOptions& options) const;
  // Waits for its client's turn at the lock.
  TurnLock::Turn take_turn(TurnLock& lock) const;

  // Hands the JSON body to `reader`, returns what that makes of it, and warns of the fields that it did not look at.
  template <class Reader>
  auto read(const Reader& reader) {
    const Field body = parse_body();
    auto result = reader(*this, body);
    warn_of_unread(body);
    return result;
  }
  // For errors about the answer's format.
  void note_format_field(const Field& field) { format_field_ = field.path(); }

  // Goes into the log and into a header, once, so it must hold no text of the client's.
  void warn(std::string warning);

  void throw_if_ended() const;
  // Until something signals wakeup(), or the deadline. Keeps an open stream alive meanwhile.
  void wait(Clock::time_point deadline = Clock::time_point::max());

  // A route either replies,
  void reply(JsonText body, int status = 200);
  void reply(http::Response response) { response_ = std::move(response); }
  // or streams.
  void open_stream(EventStream::Framing framing = EventStream::Framing::kEvents);
  void send_event(std::string_view data) { send("", data); }
  // For kNamedEvents. The event is `fields` with its name as its type.
  void send_event(std::string_view name, const JsonText& fields);
  // Sends something that means nothing, if the stream has been silent for too long.
  void keep_alive();

  // The server's side. A call that finds no place is refused.
  void take_place();
  void run() { run(route_->answer); }
  void run(const std::function<void(Call&)>& answer);
  void refuse(const Refusal& refusal);
  void finish();

 private:
  Field parse_body();
  void warn_of_unread(const Field& body);
  void send(std::string_view name, std::string_view data);
  void add_common_headers(http::Response& response) const;

  Service& service_;
  const Route* route_;
  http::Request request_;
  std::shared_ptr<Channel> channel_;
  http::Headers headers_;
  RequestRecord record_;
  std::string_view key_;
  std::string cache_salt_;
  std::uint64_t client_, group_;

  Reservation place_;
  CallMemory memory_;
  std::string format_field_;
  http::Response response_;
  std::optional<EventStream> stream_;
};

}  // namespace qwick::server
