#include "server/http/responder.h"

#include <fmt/chrono.h>

#include <ctime>
#include <utility>

#include "base/fmt.h"

namespace qwick::server::http {
namespace {

constexpr size_t kBacklogBytes = 64 << 10;

std::string_view reason_phrase(int status) {
  static constexpr std::pair<int, std::string_view> kPhrases[] = {
      {200, "OK"},
      {204, "No Content"},
      {304, "Not Modified"},
      {400, "Bad Request"},
      {401, "Unauthorized"},
      {403, "Forbidden"},
      {404, "Not Found"},
      {405, "Method Not Allowed"},
      {408, "Request Timeout"},
      {413, "Content Too Large"},
      {415, "Unsupported Media Type"},
      {429, "Too Many Requests"},
      {431, "Request Header Fields Too Large"},
      {500, "Internal Server Error"},
      {503, "Service Unavailable"},
  };
  for (const auto& [code, phrase] : kPhrases) {
    if (code == status) return phrase;
  }
  return "";
}

std::string date_header() { return fmt::format("Date: {:%a, %d %b %Y %T} GMT\r\n", fmt::gmtime(std::time(nullptr))); }

}  // namespace

Responder::Responder(Framing framing, Budget& memory, std::function<void()> on_output)
    : budget_(memory), on_output_(std::move(on_output)), framing_(framing), memory_(memory) {}

void Responder::send(const Response& response) {
  const std::lock_guard lock(mutex_);
  const size_t length = response.body.size() + response.static_body.size();
  const bool has_length = response.status != 204 && response.status != 304;
  queue(format_head(response, has_length ? fmt::format("Content-Length: {}\r\n", length) : ""));
  if (framing_.has_body) {
    queue(response.body);
    static_body_ = response.static_body;
  }
  complete_ = true;
}

void Responder::open_stream(const Response& head) {
  const std::lock_guard lock(mutex_);
  if (!framing_.can_chunk) framing_.keep_alive = false;  // only closing can mark the end
  queue(format_head(head, framing_.can_chunk ? "Transfer-Encoding: chunked\r\n" : ""));
}

void Responder::write(std::string_view piece) {
  const std::lock_guard lock(mutex_);
  if (piece.empty() || !framing_.has_body) return;
  queue(framing_.can_chunk ? fmt::format("{:x}\r\n{}\r\n", piece.size(), piece) : std::string(piece));
}

void Responder::close_stream() {
  const std::lock_guard lock(mutex_);
  queue(framing_.can_chunk && framing_.has_body ? "0\r\n\r\n" : "");
  complete_ = true;
}

bool Responder::is_backed_up() const {
  const std::lock_guard lock(mutex_);
  return unsent_.size() > kBacklogBytes;
}

Responder::Output Responder::take() {
  const std::lock_guard lock(mutex_);
  if (unsent_.size() > kBacklogBytes) wakeup()->signal();
  return {std::exchange(unsent_, {}), std::exchange(memory_, Reservation(budget_)), complete_, framing_.keep_alive,
          std::exchange(static_body_, {})};
}

bool Responder::is_complete() const {
  const std::lock_guard lock(mutex_);
  return complete_;
}

void Responder::close_afterwards() {
  const std::lock_guard lock(mutex_);
  framing_.keep_alive = false;
}

void Responder::abandon() {
  client_left_ = true;
  wakeup()->signal();
}

std::string Responder::format_head(const Response& response, std::string_view framing_header) const {
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason_phrase(response.status)) + date_header();
  for (const Header& header : response.headers) head += fmt::format("{}: {}\r\n", header.name, header.value);
  return head + fmt::format("{}Connection: {}\r\n\r\n", framing_header, framing_.keep_alive ? "keep-alive" : "close");
}

void Responder::queue(std::string_view bytes) {
  if (unsent_.empty()) on_output_();
  unsent_ += bytes;
  memory_.grow(bytes.size());
}

}  // namespace qwick::server::http
