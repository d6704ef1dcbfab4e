#include "base/os/network.h"

#include <winsock2.h>

namespace qwick {

Socket open_socket(int family, int type, int protocol) {
  return static_cast<Socket>(
      WSASocketW(family, type, protocol, nullptr, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT));
}

// Here SO_REUSEADDR would let a second server share the port, and take requests that are meant for this one.
void prepare_to_listen(Socket socket) {
  const BOOL on = TRUE;
  setsockopt(socket, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, reinterpret_cast<const char*>(&on), sizeof(on));
}

}  // namespace qwick
