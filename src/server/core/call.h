#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/core/channel.h"
#include "server/core/clock.h"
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
  enum class Stream { kEvents, kNamedEvents, kLines };

  // `route` is null if there is none. `headers` go into any response.
  Call(Service& service, const Route* route, http::Request request, std::shared_ptr<Channel> channel,
       http::Headers headers);

  Service& service() const { return service_; }
  Model& model() const { return *service_.model; }
  const std::string& path() const { return request_.path; }
  std::optional<std::string_view> header(std::string_view name) const { return request_.header(name); }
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
  // Says that the prompts are tokenised, so that the next large request may have its turn.
  void end_preparation();

  // Gives up its turn among the large requests for something slow. The parsed body is charged to it instead.
  template <class Work>
  auto out_of_turn(const Work& work) {
    const bool had_turn = give_up_turn();
    auto result = work();
    if (had_turn) large_request_ = take_turn(service_.large_request);
    return result;
  }
  // Lets the large requests that are waiting go first, once the parsed body has gone.
  void let_others_prepare();
  // For errors about the answer's format.
  void note_format_field(const Field& field) { format_field_ = field.path(); }

  // Goes into the log and into a header, once, so it must hold no text of the client's.
  void warn(std::string warning);
  // Charges memory to this call until it ends, or throws a Refusal.
  void hold(std::uint64_t bytes);
  // The same for a reply under way, which others must not make fail. It may overdraw, and so keep new requests out.
  void keep(std::uint64_t bytes);
  // Throws a Refusal if the call could not have so much more even with the server to itself.
  void check_room(std::uint64_t bytes) const;
  // Before work that takes so many bytes for a moment. Large calls do such work one at a time.
  void begin_preparation(std::uint64_t bytes);

  void throw_if_ended() const;
  // Until something signals wakeup(), or the deadline. Keeps an open stream alive meanwhile.
  void wait(Clock::time_point deadline = Clock::time_point::max());

  // A route either replies,
  void reply(JsonText body, int status = 200);
  void reply(http::Response response) { response_ = std::move(response); }
  // or streams.
  void open_stream(Stream stream = Stream::kEvents);
  void send_event(std::string_view data) { send(framed("", data)); }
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
  bool give_up_turn();
  std::string framed(std::string_view name, std::string_view data) const;
  void send(std::string_view bytes);
  void write(std::string_view bytes);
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

  Lease place_;
  TurnLock::Turn large_request_;
  std::uint64_t uncharged_bytes_ = 0;  // of the parsed body
  std::string format_field_;
  http::Response response_;
  Stream stream_ = Stream::kEvents;
  std::optional<Clock::time_point> last_write_;  // of a stream
};

}  // namespace qwick::server
