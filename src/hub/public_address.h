#pragma once

#include "base/os/network.h"

namespace qwick {

// Returns false for this machine, for private and link-local networks, and for all else that IANA reserves, also when
// an IPv6 address wraps such an IPv4 one.
bool is_public_address(const IpAddress& address);

}  // namespace qwick
