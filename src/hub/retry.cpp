#include "hub/retry.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/strings/strings.h"
#include "base/strings/utf8.h"

namespace qwick {
namespace {

constexpr std::chrono::milliseconds kFirstPause{250};
constexpr std::chrono::milliseconds kLongestPause = std::chrono::minutes(1);
// Hugging Face counts requests in windows of five minutes.
constexpr std::chrono::milliseconds kLongestRateLimit = std::chrono::minutes(5) + std::chrono::seconds(10);
constexpr int kRateLimitedAttempts = 7;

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
  if (response.status < 300) return !response.is_permanent;
  return response.status == 408 || response.status == 416 || response.status >= 500;
}

// Reads the pause from Retry-After, or from the policies in a RateLimit header that have no requests left, as in
// `"api";r=0;t=20`.
std::chrono::milliseconds asked_pause(const HttpResponse& response) {
  int seconds = parse_integer<int>(response.header("retry-after")).value_or(0);
  for (const std::string_view policy : split_at(response.header("ratelimit"), ',')) {
    int remaining = 0, reset = 0;
    for (const std::string_view part : split_at(policy, ';')) {
      const std::string_view parameter = trim_space(part);
      if (parameter.starts_with("r=")) remaining = parse_integer<int>(parameter.substr(2)).value_or(0);
      if (parameter.starts_with("t=")) reset = parse_integer<int>(parameter.substr(2)).value_or(0);
    }
    if (remaining == 0) seconds = std::max(seconds, reset);
  }
  return std::chrono::seconds(seconds);
}

std::chrono::milliseconds backoff(int failures) { return kFirstPause * (1 << (failures - 1)); }

void pause(std::string_view why, std::chrono::milliseconds time) {
  log_notice(fmt::format("{}; trying again in {:g} s", why, std::chrono::duration<double>(time).count()));
  std::this_thread::sleep_for(time);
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
  if (response.status == 429) return wait_out_rate_limit(response);
  if (!may_pass(response) || ++failures_ >= attempts_) {
    fail(ErrorKind::kNetwork, "cannot get {} from {} ({}); try again, or set {} to a mirror", subject_, server_, cause,
         site_.endpoint_variable);
  }
  pause(fmt::format("{}: {}", subject_, cause), std::clamp(asked_pause(response), backoff(failures_), kLongestPause));
}

void Retries::wait_out_rate_limit(const HttpResponse& response) {
  const std::string cause = fmt::format("{} limits the rate of requests ({})", server_, describe(response));
  const std::chrono::milliseconds time = std::max(asked_pause(response), backoff(++refusals_));
  if (refusals_ < kRateLimitedAttempts && time <= kLongestRateLimit) return pause(cause, time);
  throw RateLimitError(printable_line(
      fmt::format("cannot get {}, since {}; try again later, or set {}", subject_, cause, site_.token_variable)));
}

}  // namespace qwick
