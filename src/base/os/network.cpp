#include "base/os/network.h"

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

namespace qwick {
namespace {

template <class Number>
IpAddress to_ip_address(const Number& number) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(&number);
  return {first, first + sizeof(number)};
}

}  // namespace

std::optional<IpAddress> parse_ip_address(const std::string& text) {
  if (in_addr number{}; inet_pton(AF_INET, text.c_str(), &number) == 1) return to_ip_address(number);
  if (in6_addr number{}; inet_pton(AF_INET6, text.c_str(), &number) == 1) return to_ip_address(number);
  return std::nullopt;
}

std::optional<IpAddress> ip_address_of(const sockaddr& address) {
  if (address.sa_family == AF_INET) return to_ip_address(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  if (address.sa_family == AF_INET6) return to_ip_address(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  return std::nullopt;
}

}  // namespace qwick
