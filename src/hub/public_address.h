#pragma once

#include <sys/socket.h>

namespace qwick {

// False for this machine, private and link-local networks, and all else that IANA sets aside, in any IPv6 disguise.
bool is_public_address(const sockaddr& address);

}  // namespace qwick
