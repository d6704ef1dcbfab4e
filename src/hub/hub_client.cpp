#include "hub/hub_client.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/process.h"
#include "base/strings/strings.h"
#include "hub/huggingface_cache.h"
#include "hub/retry.h"

namespace qwick {
namespace {

constexpr int kPageAttempts = 3;  // few, so that a user with no network hears of it soon
constexpr size_t kMaxPageBytes = 32 << 20;
constexpr std::chrono::seconds kPatience{30}, kPatienceOnTrial{5};

std::string configured_endpoint(const Site& site) {
  const char* variable = site.endpoint_variable;
  if (!environment(variable) && site.domain_variable != nullptr) variable = site.domain_variable;
  std::string url(trim_space(environment(variable).value_or(std::string(site.default_endpoint))));
  if (variable == site.domain_variable && url.find("://") == std::string::npos) url.insert(0, "https://");
  while (url.ends_with('/')) url.pop_back();
  if (!is_web_address(url)) fail(ErrorKind::kInvalidArgument, "{} must be an http or https URL", variable);
  return url;
}

std::vector<std::string> configured_credentials(const Site& site) {
  const char* origin = site.token_variable;
  std::string token(trim_space(environment(origin).value_or("")));
  if (token.empty() && site.hub == Hub::kHuggingFace) {
    origin = "the token that `hf auth login` saved";
    token = saved_huggingface_token();
  }
  if (token.empty()) return {};
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail(ErrorKind::kInvalidArgument, "{} holds characters that no token has", origin);
  }
  std::vector<std::string> lines = {"Authorization: Bearer " + token};
  if (site.token_cookie != nullptr) lines.push_back(fmt::format("Cookie: {}={}", site.token_cookie, token));
  return lines;
}

std::chrono::seconds configured_patience() {
  const int seconds = parse_integer<int>(environment("HF_HUB_DOWNLOAD_TIMEOUT").value_or("")).value_or(0);
  return seconds > 0 ? std::chrono::seconds(seconds) : kPatience;
}

}  // namespace

HubClient::HubClient(const Site& site, Standing standing)
    : site_(site),
      standing_(standing),
      endpoint_(configured_endpoint(site)),
      http_({.server = endpoint_,
             .credentials = configured_credentials(site),
             .patience = standing == Standing::kOnTrial ? std::min(kPatienceOnTrial, configured_patience())
                                                        : configured_patience()}) {}

HubClient::Page HubClient::get_page(const std::string& url, const std::string& subject) {
  for (Retries retries(subject, site_, http_.origin(), kPageAttempts);;) {
    std::string body;
    HttpResponse response = http_.get(url, 0, [&](const HttpResponse& /*head*/, std::string_view bytes) {
      body += bytes;
      return body.size() < kMaxPageBytes;
    });
    if (response.status != 0) {
      standing_ = Standing::kTrusted;
      http_.set_patience(configured_patience());
    }
    if (response.has_content() && response.failure.empty())
      return {std::move(body), std::string(response.header("link"))};
    if (standing_ == Standing::kOnTrial && response.timed_out) response.is_permanent = true;
    retries.pause_or_fail(response);
  }
}

}  // namespace qwick
