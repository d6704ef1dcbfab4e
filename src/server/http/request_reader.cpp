#include "server/http/request_reader.h"

// Older versions of Boost use std::exchange without including it.
#include <utility>
//
#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <limits>

#include "base/fmt.h"
#include "base/os/file.h"
#include "base/strings/percent_coding.h"
#include "base/strings/strings.h"
#include "server/core/refusal.h"

namespace qwick::server::http {
namespace {

namespace beast = boost::beast;

std::string_view view(beast::string_view text) { return {text.data(), text.size()}; }

Refusal malformed(std::string_view why) { return {400, "bad_http", fmt::format("this is not valid HTTP: {}", why)}; }

Refusal head_too_large() {
  return {431, "headers_too_large",
          fmt::format("a request may have {} headers, and {} of them", kMaxHeaders, format_bytes(kMaxHeadBytes))};
}

std::string path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  if (target.starts_with("http://") || target.starts_with("https://")) {
    target.remove_prefix(std::min(target.find('/', target.find("//") + 2), target.size()));
  }
  return percent_decode(target);
}

}  // namespace

struct RequestReader::Parser : beast::http::request_parser<beast::http::string_body> {};

RequestReader::RequestReader(std::uint64_t max_body_bytes, Budget& memory)
    : parser_(std::make_unique<Parser>()), max_body_bytes_(max_body_bytes), request_{.memory = Reservation(memory)} {
  // Beast's limits are disabled in favour of our own, since some versions miss a head that arrives a little at a time.
  parser_->header_limit(std::numeric_limits<std::uint32_t>::max());
  parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
}

RequestReader::~RequestReader() = default;

RequestReader::Progress RequestReader::advance(std::string& input) {
  return parser_->is_header_done() ? read_body(input) : read_head(input);
}

bool RequestReader::expects_continue() const {
  return framing_.can_chunk && to_lower_case(request_.header("expect").value_or("")) == "100-continue";
}

size_t RequestReader::parse(std::string& input) {
  if (input.empty()) return 0;
  beast::error_code error;
  const size_t used = parser_->put(boost::asio::const_buffer(input.data(), input.size()), error);
  if (error && error != beast::http::error::need_more) throw malformed(error.message());
  input.erase(0, used);
  return used;
}

RequestReader::Progress RequestReader::read_head(std::string& input) {
  // Beast gets the head only once it is complete, so that an incomplete head costs no more memory than its bytes.
  const size_t end = input.find("\r\n\r\n");
  if (std::min(end, input.size()) > kMaxHeadBytes) throw head_too_large();
  if (end == std::string::npos) {
    if (!input.empty() && (input[0] < 'A' || input[0] > 'Z')) throw malformed("no method; note that there is no TLS");
    if (input.find("\n\n") != std::string::npos) throw malformed("lines must end with CR LF");
    return Progress::kNeedsMore;
  }
  parse(input);
  if (!parser_->is_header_done()) throw malformed("the head is incomplete");
  adopt_head();
  check_head();
  parser_->eager(true);
  return Progress::kHasHead;
}

void RequestReader::adopt_head() {
  auto& head = parser_->get();
  if (std::distance(head.begin(), head.end()) > kMaxHeaders) throw head_too_large();
  request_.method = view(head.method_string());
  request_.path = path_of(view(head.target()));
  for (const auto& field : head) {
    request_.headers.push_back({to_lower_case(view(field.name_string())), std::string(view(field.value()))});
  }
  framing_ = {
      .has_body = request_.method != "HEAD", .can_chunk = head.version() >= 11, .keep_alive = parser_->keep_alive()};
  head.clear();
}

void RequestReader::check_head() const {
  const auto hosts = std::ranges::count(request_.headers, "host", &Header::name);
  if (hosts > 1 || (hosts == 0 && framing_.can_chunk)) throw malformed("it needs one Host header");
  // Were we to guess where such a body ends, a proxy in front of us might guess otherwise.
  if (const auto coding = request_.header("transfer-encoding");
      coding && (to_lower_case(*coding) != "chunked" || request_.header("content-length"))) {
    throw malformed("Transfer-Encoding can only be chunked, and excludes Content-Length");
  }
  if (to_lower_case(request_.header("content-encoding").value_or("identity")) != "identity") {
    throw Refusal(415, "unsupported_encoding", "the body may not have a Content-Encoding; send it uncompressed");
  }
  check_body_size(parser_->content_length().value_or(0));
}

RequestReader::Progress RequestReader::read_body(std::string& input) {
  while (!parser_->is_done() && parse(input) > 0) continue;
  std::string& body = parser_->get().body();
  check_body_size(body.size());
  if (body.size() > request_.memory.size() && !request_.memory.try_grow(body.size() - request_.memory.size())) {
    throw memory_is_busy();
  }
  if (parser_->is_done()) {
    request_.body = std::move(body);
    return Progress::kComplete;
  }
  if (input.size() > kMaxHeadBytes) throw malformed("a chunk's header or the trailer is too long");
  return Progress::kNeedsMore;
}

void RequestReader::check_body_size(std::uint64_t bytes) const {
  if (bytes <= max_body_bytes_) return;
  throw Refusal(413, "body_too_large",
                fmt::format("the body is larger than {}, the server's --max-body-size", format_bytes(max_body_bytes_)));
}

}  // namespace qwick::server::http
