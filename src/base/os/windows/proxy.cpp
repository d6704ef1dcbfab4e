#include "base/os/windows/proxy.h"

#include "base/os/windows/win32.h"
// These need windows.h first.
#include <shlwapi.h>
#include <winhttp.h>

#include <algorithm>
#include <vector>

#include "base/os/network.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

std::vector<std::string> entries_of(std::string list) {
  std::ranges::replace(list, ' ', ';');
  std::vector<std::string> entries;
  for (const std::string_view entry : split_at(list, ';')) {
    if (!entry.empty()) entries.emplace_back(entry);
  }
  return entries;
}

// WinHTTP allocates the texts that it returns.
std::string take_text(wchar_t* text) {
  const std::unique_ptr<wchar_t, decltype(&GlobalFree)> owned(text, GlobalFree);
  return text != nullptr ? from_utf16(text) : "";
}

bool is_this_machine(const std::string& host) {
  constexpr std::uint8_t kLoopbackNetwork = 127;
  const std::optional<IpAddress> address = parse_ip_address(host);
  return host == "localhost" || host == "[::1]" ||
         (address && address->size() == 4 && (*address)[0] == kLoopbackNetwork);
}

// Runs the proxy script at that address, or else one that the network announces. Most networks have none.
std::optional<ProxyLists> ask_script(const std::wstring& url, const std::wstring& script) {
  // The session remembers the script, so it is kept.
  static HINTERNET session = WinHttpOpen(L"qwick", WINHTTP_ACCESS_TYPE_NO_PROXY, nullptr, nullptr, 0);
  WINHTTP_AUTOPROXY_OPTIONS options = {.dwFlags = WINHTTP_AUTOPROXY_CONFIG_URL, .lpszAutoConfigUrl = script.c_str()};
  if (script.empty()) {
    options = {.dwFlags = WINHTTP_AUTOPROXY_AUTO_DETECT,
               .dwAutoDetectFlags = WINHTTP_AUTO_DETECT_TYPE_DHCP | WINHTTP_AUTO_DETECT_TYPE_DNS_A};
  }
  WINHTTP_PROXY_INFO answer{};
  if (WinHttpGetProxyForUrl(session, url.c_str(), &options, &answer) == 0) return std::nullopt;
  return ProxyLists{take_text(answer.lpszProxy), take_text(answer.lpszProxyBypass)};
}

}  // namespace

std::optional<std::string> choose_proxy(const ProxyLists& lists, std::string_view scheme, const std::string& host) {
  for (const std::string& pattern : entries_of(lists.exceptions)) {
    if (pattern == "<local>" ? host.find_first_of(".:") == std::string::npos
                             : PathMatchSpecW(to_utf16(host).c_str(), to_utf16(pattern).c_str()) != 0) {
      return std::nullopt;
    }
  }
  std::optional<std::string> socks;
  for (const std::string& entry : entries_of(lists.proxies)) {
    const std::vector<std::string_view> halves = split_at(entry, '=');
    if (halves.size() == 1 || halves[0] == scheme) return std::string(halves.back());
    if (halves[0] == "socks") socks = "socks4://" + std::string(halves[1]);  // the version that Windows means
  }
  return socks;
}

std::optional<std::string> system_proxy_for(const std::string& url) {
  const std::wstring wide = to_utf16(url);
  URL_COMPONENTS parts = {.dwStructSize = sizeof(parts), .dwHostNameLength = MAXDWORD};
  if (WinHttpCrackUrl(wide.c_str(), 0, 0, &parts) == 0) return std::nullopt;
  const std::string host = to_lower_case(from_utf16({parts.lpszHostName, parts.dwHostNameLength}));
  const std::string scheme = parts.nScheme == INTERNET_SCHEME_HTTPS ? "https" : "http";
  if (is_this_machine(host) || environment("all_proxy") || environment((scheme + "_proxy").c_str()))
    return std::nullopt;

  WINHTTP_CURRENT_USER_IE_PROXY_CONFIG settings{};
  if (WinHttpGetIEProxyConfigForCurrentUser(&settings) == 0) return std::nullopt;
  const std::string script = take_text(settings.lpszAutoConfigUrl);
  ProxyLists lists = {take_text(settings.lpszProxy), take_text(settings.lpszProxyBypass)};
  if (settings.fAutoDetect != 0 || !script.empty()) lists = ask_script(wide, to_utf16(script)).value_or(lists);
  return choose_proxy(lists, scheme, host);
}

}  // namespace qwick
