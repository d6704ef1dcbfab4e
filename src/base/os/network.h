#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct sockaddr;

namespace qwick {

// The bytes of an address in network order: 4 for IPv4, and 16 for IPv6.
using IpAddress = std::vector<std::uint8_t>;

// Parses only numeric addresses, and never looks a name up.
std::optional<IpAddress> parse_ip_address(const std::string& text);
// Returns nothing for an address that is neither IPv4 nor IPv6.
std::optional<IpAddress> ip_address_of(const sockaddr& address);

// Works like socket(), except that child processes do not inherit the socket.
int open_socket(int family, int type, int protocol);

}  // namespace qwick
