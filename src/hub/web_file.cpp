#include "hub/web_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/file.h"
#include "base/strings/strings.h"
#include "hub/http.h"

namespace qwick {
namespace {

constexpr int kMaxWebFileRedirects = 5;

// A host that the operator named is trusted wherever it is. The wildcard must not lead into their own network.
HttpClient::Reach reach_for(const WebAddress& address, const DownloadOptions& options) {
  if (!options.allowed_hosts) return HttpClient::Reach::kAnywhere;
  const std::string with_port = fmt::format("{}:{}", address.host, address.port);
  const auto names_it = [&](const std::string& entry) {
    const std::string name = to_lower_case(entry);
    return name == with_port || (name == address.host && address.has_usual_port());
  };
  if (std::ranges::any_of(*options.allowed_hosts, names_it)) return HttpClient::Reach::kAnywhere;
  if (std::ranges::count(*options.allowed_hosts, "*") > 0) return HttpClient::Reach::kPublicAddresses;
  fail(ErrorKind::kRefused, "{} is not among the hosts that may be asked", with_port);
}

}  // namespace

std::string fetch_web_file(std::string url, const DownloadOptions& options) {
  const auto deadline = std::chrono::steady_clock::now() + options.timeout;
  std::string body;
  const auto on_tick = [&] {
    if (options.on_progress) options.on_progress(body.size());
    if (std::chrono::steady_clock::now() <= deadline) return;
    fail(ErrorKind::kNetwork, "the download takes more than {:.3g} s", options.timeout.count() / 1000.0);
  };
  const auto receive = [&](const HttpResponse& response, std::string_view bytes) {
    const auto promised = parse_integer<std::uint64_t>(response.header("content-length")).value_or(0);
    if (std::max<std::uint64_t>(promised, body.size() + bytes.size()) > options.max_bytes) {
      fail(ErrorKind::kInvalidArgument, "the file is larger than {}", format_bytes(options.max_bytes));
    }
    body += bytes;
    on_tick();
    return true;
  };

  for (int redirects = 0; redirects <= kMaxWebFileRedirects; ++redirects) {
    const std::optional<WebAddress> address = parse_web_address(url);
    if (!address)
      fail(ErrorKind::kInvalidArgument, "{} no http or https URL", redirects > 0 ? "it redirects to" : "it is");
    HttpClient client({.server = url,
                       .patience = std::chrono::ceil<std::chrono::seconds>(options.timeout),
                       .reach = reach_for(*address, options),
                       .on_tick = on_tick});
    const HttpResponse response = client.get_once(url, 0, receive);
    url = response.redirect;
    if (!url.empty()) continue;
    if (!response.failure.empty())
      fail(ErrorKind::kNetwork, "cannot download from {}: {}", address->host, response.failure);
    if (!response.has_content())
      fail(ErrorKind::kNetwork, "{} answered with status {}", address->host, response.status);
    return body;
  }
  fail(ErrorKind::kNetwork, "it redirects more than {} times", kMaxWebFileRedirects);
}

}  // namespace qwick
