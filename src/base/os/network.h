#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct sockaddr;

namespace qwick {

// The bytes of an address in network order: 4 for IPv4, and 16 for IPv6.
using IpAddress = std::vector<std::uint8_t>;

// Takes only numbers, and looks no name up.
std::optional<IpAddress> parse_ip_address(const std::string& text);
// Empty for any other family of addresses.
std::optional<IpAddress> ip_address_of(const sockaddr& address);

// As socket(), for one that programs which we start do not inherit.
int open_socket(int family, int type, int protocol);

}  // namespace qwick
