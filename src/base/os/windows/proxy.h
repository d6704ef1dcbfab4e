#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace qwick {

// The two lists of Windows' settings, such as "http=a:80;https=b:80" and "*.corp;10.*;<local>".
struct ProxyLists {
  std::string proxies, exceptions;
};

// Returns the proxy in the form that libcurl takes, or nothing if the host is reached directly.
std::optional<std::string> choose_proxy(const ProxyLists& lists, std::string_view scheme, const std::string& host);

}  // namespace qwick
