#include "base/os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/os/process.h"

namespace qwick {

bool is_terminal(Descriptor descriptor) { return isatty(descriptor) != 0; }

std::optional<int> terminal_columns(Descriptor descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

bool understands_escapes(Descriptor descriptor) {
  return is_terminal(descriptor) && environment("TERM").value_or("dumb") != "dumb";
}

}  // namespace qwick
