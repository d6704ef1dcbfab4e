#include "cli/terminal/console.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "base/machine/machine.h"
#include "base/strings/utf8.h"

namespace qwick::cli {

Console::Console(int descriptor)
    : descriptor_(descriptor),
      is_terminal_(isatty(descriptor) != 0),
      is_capable_(is_terminal_ && environment("TERM").value_or("dumb") != "dumb"),
      dims_(is_capable_ && !environment("NO_COLOR")) {}

int Console::columns() const {
  constexpr int kUsualColumns = 80;
  winsize size{};
  return ioctl(descriptor_, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

void Console::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {  // a parent such as Node.js hands down pipes that do not block
      pollfd writable{.fd = descriptor_, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      if (descriptor_ == STDERR_FILENO) return;  // losing a remark is no reason to lose the answer
      throw OutputFailure(errno, std::generic_category(), "cannot write to standard output");
    }
  }
}

void Console::write_untrusted(std::string_view text) const {
  is_terminal_ ? write(escape_controls(text)) : write(text);
}

// Each piece resets the style, so that the terminal is left as it was however the process ends.
void Console::write_dimmed(std::string_view text) const {
  dims_ ? write("\x1b[2m" + escape_controls(text) + "\x1b[0m") : write_untrusted(text);
}

const Console& standard_output() {
  static const Console console(STDOUT_FILENO);
  return console;
}

const Console& standard_error() {
  static const Console console(STDERR_FILENO);
  return console;
}

void occupy_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // takes the lowest free number; writes still fail
  }
}

std::string escape_controls(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, read_utf8(text).length);
    text.remove_prefix(character.size());
    if (character == "\r") continue;  // harmless before a line feed, but alone it overwrites the line
    escaped += character == "\n" || character == "\t" ? std::string(character) : printable_line(character);
  }
  return escaped;
}

}  // namespace qwick::cli
