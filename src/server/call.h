#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/clock.h"
#include "server/http/message.h"
#include "server/http/responder.h"
#include "server/json/field.h"
#include "server/json/json_text.h"
#include "server/monitor/request_record.h"
#include "server/routes.h"
#include "server/service.h"

namespace qwick::server {

// One request, as its route sees it. Whatever waits here throws a Refusal once the client has left or the server stops.
class Call {
 public:
  // `route` is null if there is none. `headers` go into any response.
  Call(Service& service, const Route* route, http::Request request, std::shared_ptr<http::Responder> responder,
       http::Headers headers);

  Service& service() const { return service_; }
  Model& model() const { return *service_.model; }
  const std::string& path() const { return request_.path; }
  RequestRecord& record() { return record_; }
  const std::shared_ptr<Wakeup>& wakeup() const { return responder_->wakeup(); }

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

  // Goes into the log and into a header, so it must hold no text of the client's.
  void warn(std::string warning) { record_.warnings.push_back(std::move(warning)); }
  // Charges memory to this call until it ends, or throws a Refusal.
  void hold(std::uint64_t bytes);
  // The same for a reply under way, which others must not make fail. It may overdraw, and so keep new requests out.
  void keep(std::uint64_t bytes);
  // Throws a Refusal if the call could not have so much more even with the server to itself.
  void check_room(std::uint64_t bytes) const;
  // Before work that takes so many bytes for a moment. Large calls do such work one at a time.
  void begin_preparation(std::uint64_t bytes);

  void throw_if_ended() const;
  // Until something signals wakeup(). Keeps an open stream alive meanwhile.
  void wait();

  // A route either replies,
  void reply(JsonText body, int status = 200);
  void reply(http::Response response) { response_ = std::move(response); }
  // or streams server-sent events.
  void open_event_stream();
  void send_event(std::string_view data);
  // Sends a comment if the stream has been silent for too long.
  void keep_alive();

  // The server's side. A call that finds no place is refused.
  void take_place();
  void run();
  void refuse(const Refusal& refusal);
  void finish();

 private:
  Field parse_body();
  void warn_of_unread(const Field& body);
  void write(std::string_view bytes);
  void add_common_headers(http::Response& response) const;

  Service& service_;
  const Route* route_;
  http::Request request_;
  std::shared_ptr<http::Responder> responder_;
  http::Headers headers_;
  RequestRecord record_;

  Lease place_;
  std::unique_lock<std::mutex> large_request_;
  http::Response response_;
  std::optional<Clock::time_point> last_write_;  // of a stream
};

}  // namespace qwick::server
