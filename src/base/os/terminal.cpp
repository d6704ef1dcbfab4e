#include "base/os/terminal.h"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <clocale>
#include <csignal>

namespace qwick {

bool is_terminal(Descriptor descriptor) { return isatty(descriptor) != 0; }

std::optional<int> terminal_columns(Descriptor descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

void use_utf8_locale() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) == "ANSI_X3.4-1968") std::setlocale(LC_CTYPE, "C.UTF-8");
}

void read_suspend_key_as_input() {
  termios modes{};
  if (tcgetattr(kStandardInput, &modes) != 0) return;
  modes.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(kStandardInput, TCSADRAIN, &modes);
}

void suspend_job() {
  const auto handler = std::signal(SIGTSTP, SIG_DFL);
  kill(0, SIGTSTP);
  std::signal(SIGTSTP, handler);
}

}  // namespace qwick
