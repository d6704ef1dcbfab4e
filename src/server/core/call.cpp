#include "server/core/call.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/checksum.h"
#include "base/fmt.h"
#include "base/log.h"
#include "base/os/file.h"
#include "server/core/access.h"
#include "server/core/refusal.h"
#include "server/openai/routes.h"

namespace qwick::server {
namespace {

constexpr size_t kLargeBodyBytes = 64 << 10;
constexpr size_t kLargeCallBytes = 2 << 20;
constexpr size_t kMaxSaltBytes = 4096;
constexpr int kClientLeft = 499;  // as in nginx's logs
constexpr size_t kParsedValueBytes = 96;

}  // namespace

Call::Call(Service& service, const Route* route, http::Request request, std::shared_ptr<Channel> channel,
           http::Headers headers)
    : service_(service),
      route_(route),
      request_(std::move(request)),
      channel_(std::move(channel)),
      headers_(std::move(headers)),
      record_(start_record(request_, route != nullptr ? route->path : "")),
      key_(presented_key(service.options.access, request_)),
      cache_salt_(key_),
      client_(checksum(fmt::format("{} {}", key_, request_.peer))),
      group_(++service.calls),
      place_(service.places) {}

void Call::sign(GenerateOptions& options) const {
  options.cache_salt = cache_salt_;
  options.client = client_;
  options.group = group_;
}

TurnLock::Turn Call::take_turn(TurnLock& lock) const {
  return lock.take(client_, [this] { throw_if_ended(); });
}

Field Call::parse_body() {
  begin_preparation(request_.body.size());
  // The body's charge stays, for what the route copies out of it.
  const std::string body = std::move(request_.body);
  Field root = Field::parse(body, service_.shares.json_values);
  if (large_request_) uncharged_bytes_ = kParsedValueBytes * root.count_values();
  if (const Field salt = root["cache_salt"]; salt && !salt.string().empty()) {
    if (salt.string().size() > kMaxSaltBytes) salt.refuse(fmt::format("may have at most {} bytes", kMaxSaltBytes));
    cache_salt_ += '\0' + salt.string();  // No key has that character, so no salt can pass for a part of one.
  }
  return root;
}

bool Call::give_up_turn() {
  if (!large_request_) return false;
  hold(std::exchange(uncharged_bytes_, 0));
  large_request_.unlock();
  return true;
}

void Call::warn_of_unread(const Field& body) {
  constexpr size_t kMostNamed = 8;
  std::string names;
  for (const std::string& path : body.unread(kMostNamed)) names += (names.empty() ? "" : " ") + path;
  if (!names.empty()) warn("ignored unknown fields: " + names);
}

void Call::begin_preparation(std::uint64_t bytes) {
  if (bytes > kLargeBodyBytes && !large_request_) large_request_ = take_turn(service_.large_request);
  throw_if_ended();
}

void Call::let_others_prepare() {
  if (!large_request_) return;
  large_request_.unlock();
  large_request_ = take_turn(service_.large_request);
}

void Call::end_preparation() {
  if (!large_request_) return;
  release_free_memory();
  large_request_.unlock();
}

void Call::warn(std::string warning) {
  if (std::ranges::count(record_.warnings, warning) == 0) record_.warnings.push_back(std::move(warning));
}

void Call::hold(std::uint64_t bytes) {
  check_room(bytes);
  if (!request_.memory.try_grow(bytes)) throw memory_is_busy();
}

void Call::keep(std::uint64_t bytes) {
  check_room(bytes);
  request_.memory.grow(bytes);
}

void Call::check_room(std::uint64_t bytes) const {
  if (request_.memory.size() + bytes <= service_.shares.request_bytes) return;
  throw Refusal(413, "reply_too_large",
                fmt::format("this request needs more than the {} that the server has for a request; ask for fewer "
                            "tokens, choices, logprobs or pictures, or raise the server's --max-body-size",
                            format_bytes(service_.shares.request_bytes)));
}

void Call::throw_if_ended() const {
  if (channel_->client_left()) throw Refusal(kClientLeft, "client_left", "the client has left");
  if (service_.phase == Service::Phase::kStopping) throw Refusal(503, "shutting_down", "the server is shutting down");
}

void Call::wait(Clock::time_point deadline) {
  const std::chrono::milliseconds interval = service_.options.keep_alive_interval;
  wakeup()->wait_until(
      std::min(deadline, last_write_ ? *last_write_ + interval : Clock::now() + channel_->poll_interval()));
  throw_if_ended();
  keep_alive();
}

void Call::keep_alive() {
  if (!last_write_ || Clock::now() < *last_write_ + service_.options.keep_alive_interval) return;
  // Readers of lines take a blank one for bad JSON, and pass over a space before the next.
  write(channel_->is_backed_up() ? "" : stream_ == Stream::kLines ? " " : ": keep-alive\n\n");
}

void Call::reply(JsonText body, int status) {
  reply({status, {{"Content-Type", "application/json"}}, std::move(body).release()});
}

void Call::open_stream(Stream stream) {
  stream_ = stream;
  const char* type = stream == Stream::kLines ? "application/x-ndjson" : "text/event-stream; charset=utf-8";
  // The last header keeps nginx from holding events back.
  response_.headers = {{"Content-Type", type}, {"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
  add_common_headers(response_);
  channel_->open_stream(response_);
  last_write_ = Clock::now();
}

std::string Call::framed(std::string_view name, std::string_view data) const {
  if (stream_ == Stream::kLines) return fmt::format("{}\n", data);
  return stream_ == Stream::kEvents ? fmt::format("data: {}\n\n", data)
                                    : fmt::format("event: {}\ndata: {}\n\n", name, data);
}

void Call::send_event(std::string_view name, const JsonText& fields) {
  send(framed(name, JsonText::object({{"type", name}}).merge(fields).str()));
}

void Call::send(std::string_view bytes) {
  while (channel_->is_backed_up()) wait();
  write(bytes);
}

void Call::write(std::string_view bytes) {
  channel_->write(bytes);
  last_write_ = Clock::now();
}

void Call::take_place() {
  if (place_.try_grow(1)) return;
  throw Refusal(429, "queue_full",
                fmt::format("the server has {} requests under way, which is its limit; try again shortly",
                            service_.places.capacity()));
}

void Call::run(const std::function<void(Call&)>& answer) {
  try {
    answer(*this);
  } catch (const Refusal& refusal) {
    refuse(refusal);
  } catch (const Error& error) {
    const Refusal refusal = to_refusal(error, route_->prompt_field, format_field_);
    if (refusal.status() >= 500) record_.warnings.emplace_back(error.what());  // these kinds quote no request
    refuse(refusal);
  } catch (const std::bad_alloc&) {
    refuse({503, "out_of_memory", "the server is out of memory"});
  } catch (const std::exception& failure) {
    refuse({500, "internal_error", failure.what()});
  }
  end_preparation();
  if (request_.memory.size() > kLargeCallBytes) release_free_memory();
}

void Call::refuse(const Refusal& refusal) {
  record_.refusal = refusal.code() + (refusal.param().empty() ? "" : " in " + refusal.param());
  const JsonText body = (route_ != nullptr ? route_->error_body : openai::error_body)(refusal);
  reply(body, refusal.status());
  if (last_write_) return write(framed("error", body.str()));
  if (refusal.is_temporary()) response_.headers.push_back({"Retry-After", "2"});
  if (refusal.status() == 401) response_.headers.push_back({"WWW-Authenticate", "Bearer"});
  if (refusal.status() == 405) response_.headers.push_back({"Allow", std::string(route_->method)});
}

// The books are closed first, so that a client that has its response finds its place free and its request counted.
void Call::finish() {
  place_.release();
  request_.memory.release();
  record_.status = response_.status;
  service_.metrics.count_response(record_.route, record_.status);
  const bool is_routine = route_ != nullptr && route_->is_polled && record_.refusal.empty();
  (is_routine || !service_.options.logs_requests ? log_detail : log_notice)(describe(record_));
  if (last_write_) return channel_->close_stream();
  add_common_headers(response_);
  channel_->send(std::exchange(response_, {}));
}

void Call::add_common_headers(http::Response& response) const {
  response.headers.insert(response.headers.end(), headers_.begin(), headers_.end());
  response.headers.push_back({"X-Request-Id", record_.id});
  if (response.status != 200) return;
  for (const std::string& warning : record_.warnings) response.headers.push_back({"X-Qwick-Warning", warning});
}

}  // namespace qwick::server
