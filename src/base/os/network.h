#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct sockaddr;  // NOLINT(readability-identifier-naming): the name is the system's

namespace qwick {

// The bytes of an address in network order: 4 for IPv4, and 16 for IPv6.
using IpAddress = std::vector<std::uint8_t>;

// Parses only numeric addresses, and never looks a name up.
std::optional<IpAddress> parse_ip_address(const std::string& text);
// Returns nothing for an address that is neither IPv4 nor IPv6.
std::optional<IpAddress> ip_address_of(const sockaddr& address);

using Socket = std::intptr_t;

// Works like socket(), except that child processes do not inherit the socket.
Socket open_socket(int family, int type, int protocol);
// Call this before binding a socket to listen on. A server that has just stopped then does not block the port, and no
// other program can take the port over.
void prepare_to_listen(Socket socket);

// Returns the proxy that the system's settings name for this address, where it has such settings and the environment
// names none. It may block while a script for choosing proxies is fetched.
std::optional<std::string> system_proxy_for(const std::string& url);

}  // namespace qwick
