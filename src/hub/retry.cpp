#include "hub/retry.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strings.h"

namespace qwick {
namespace {

constexpr std::chrono::milliseconds kFirstPause{250};
constexpr std::chrono::milliseconds kLongestPause = std::chrono::minutes(1);

// The server's own words, unless they are a web page.
std::string stated_reason(const HttpResponse& response) {
  if (const std::string_view header = response.header("x-error-message"); !header.empty()) return std::string(header);
  const Json body = Json::parse(response.error_body, nullptr, /*allow_exceptions=*/false);
  for (const char* key : {"error", "Message", "msg"}) {
    if (body.contains(key) && body[key].is_string()) return body[key];
  }
  const std::string_view line = trim_space(split_at(trim_space(response.error_body), '\n')[0]);
  return std::string(line.starts_with('<') || line.starts_with('{') ? "" : line);
}

std::string describe(const HttpResponse& response) {
  if (response.status < 300) return response.failure;
  const std::string reason = stated_reason(response);
  return fmt::format("HTTP {}{}{}", response.status, reason.empty() ? "" : ": ", reason);
}

bool may_pass(const HttpResponse& response) {
  if (response.status < 300) return !response.is_hopeless;
  return response.status == 408 || response.status == 416 || response.status == 429 || response.status >= 500;
}

}  // namespace

Retries::Retries(std::string subject, const Site& site, std::string server, int attempts)
    : subject_(std::move(subject)), site_(site), server_(std::move(server)), attempts_(attempts) {}

void Retries::pause_or_fail(const HttpResponse& response) {
  const std::string cause = describe(response);
  if (response.status == 401 || response.status == 403) {
    // Hugging Face answers an anonymous request for a name that does not exist with 401.
    fail(ErrorKind::kRefused, "{} refused {} ({}); check the name, and {} if the model is private or gated", server_,
         subject_, cause, site_.token_variable);
  }
  if (response.status == 404) fail(ErrorKind::kNotFound, "{} has no {} ({}); check the name", server_, subject_, cause);
  if (!may_pass(response) || ++failures_ >= attempts_) {
    fail(ErrorKind::kNetwork, "cannot get {} from {} ({}); try again, or set {} to a mirror", subject_, server_, cause,
         site_.endpoint_variable);
  }
  const std::chrono::milliseconds asked =
      std::chrono::seconds(parse_integer<int>(response.header("retry-after")).value_or(0));
  const auto pause = std::clamp(asked, kFirstPause * (1 << (failures_ - 1)), kLongestPause);
  log_notice(
      fmt::format("{}: {}; trying again in {:g} s", subject_, cause, std::chrono::duration<double>(pause).count()));
  std::this_thread::sleep_for(pause);
}

}  // namespace qwick
