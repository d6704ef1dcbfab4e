#pragma once

#include "base/os/network.h"

namespace qwick {

// False for this machine, private and link-local networks, and all else that IANA sets aside, in any IPv6 disguise.
bool is_public_address(const IpAddress& address);

}  // namespace qwick
