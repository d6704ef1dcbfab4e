#include "base/os/network.h"

#include <sys/socket.h>

namespace qwick {

Socket open_socket(int family, int type, int protocol) { return socket(family, type | SOCK_CLOEXEC, protocol); }

void prepare_to_listen(Socket socket) {
  const int on = 1;
  setsockopt(static_cast<int>(socket), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
}

// The environment is all that Linux has.
std::optional<std::string> system_proxy_for(const std::string& /*url*/) { return std::nullopt; }

}  // namespace qwick
