#include "cli/batch/line.h"

#include "base/error.h"
#include "base/json/json.h"
#include "base/json/ordered_json.h"
#include "base/os/file.h"
#include "base/strings/strings.h"
#include "base/strings/utf8.h"
#include "cli/terminal/text_input.h"
#include "server/json/json_text.h"

namespace qwick::cli {
namespace {

using server::JsonText;

// A script may count on every line's having a response, as vLLM's have.
std::string output_line(const std::string& id, const JsonText& custom_id, const server::LocalServer::Answer& answer,
                        const JsonText& error) {
  const JsonText response = JsonText::object(
      {{"status_code", answer.status}, {"request_id", answer.request_id}, {"body", JsonText::verbatim(answer.body)}});
  return JsonText::object({{"id", id}, {"custom_id", custom_id}, {"response", response}, {"error", error}}).release();
}

OrderedJson parse_line(const server::LocalServer& server, std::string_view text) {
  if (text.size() > server.max_body_bytes()) {
    fail(ErrorKind::kInvalidArgument, "it is longer than {}; raise --max-body-size",
         format_bytes(server.max_body_bytes()));
  }
  if (find_invalid_utf8(text) != std::string_view::npos || text.find('\0') != std::string_view::npos) {
    fail(ErrorKind::kInvalidArgument, "it is not UTF-8 text; {}", kEncodingRemedy);
  }
  OrderedJson request = parse_ordered_json(text, "it", {.max_values = server.max_json_values()});
  if (!request.is_object()) fail(ErrorKind::kInvalidArgument, "it must be a JSON object, all on one line");
  return request;
}

void check(OrderedJson& request) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) fail(ErrorKind::kInvalidArgument, "{}", rule);
  };
  const OrderedJson method = request.value("method", OrderedJson("POST"));
  require(request["custom_id"].is_string() || request["custom_id"].is_number(), "custom_id must be a string");
  require(method.is_string() && to_lower_case(method.get<std::string>()) == "post", "method must be POST");
  require(request["url"].is_string(), "url must be a route, such as /v1/chat/completions");
  require(request["body"].is_object(), "body must be an object");
}

}  // namespace

std::optional<LineResult> answer_line(server::LocalServer& server, const BatchLine& line, const std::string& id,
                                      const std::atomic<bool>& stop) {
  JsonText custom_id;
  const auto failure = [&](const server::LocalServer::Answer& answer, std::string_view code, std::string_view cause) {
    const std::string message = fmt::format("line {}: {}", line.number, cause);
    return LineResult{output_line(id, custom_id, answer, JsonText::object({{"code", code}, {"message", message}})),
                      message};
  };

  std::string url, body;
  try {
    OrderedJson request = parse_line(server, line.text);
    custom_id = JsonText::verbatim(request["custom_id"].dump());
    check(request);
    url = request["url"];
    body = request["body"].dump();
  } catch (const Error& error) {
    return failure({.status = 400, .body = "null"}, "invalid_request", error.what());
  }

  std::optional<server::LocalServer::Answer> answer = server.post(url, body, stop);
  if (!answer) return std::nullopt;
  if (answer->status == 200) return LineResult{output_line(id, custom_id, *answer, nullptr), "", answer->warnings};
  const Json error = Json::parse(answer->body).at("error");
  return failure(*answer, error.value("code", error.value("type", "")), error.value("message", ""));
}

}  // namespace qwick::cli
