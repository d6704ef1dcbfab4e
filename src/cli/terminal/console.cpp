#include "cli/terminal/console.h"

#include "base/os/process.h"
#include "base/os/terminal.h"
#include "base/strings/utf8.h"

namespace qwick::cli {

Console::Console(Descriptor descriptor)
    : descriptor_(descriptor),
      is_terminal_(qwick::is_terminal(descriptor)),
      is_capable_(understands_escapes(descriptor)),
      dims_(is_capable_ && !environment("NO_COLOR")) {}

int Console::columns() const {
  constexpr int kUsualColumns = 80;
  return terminal_columns(descriptor_).value_or(kUsualColumns);
}

void Console::write(std::string_view bytes) const {
  const std::error_code error = write_all(descriptor_, bytes);
  // A failed write to standard error is ignored, since losing a remark is no reason to lose the answer.
  if (error && descriptor_ != kStandardError) throw OutputFailure(error, "cannot write to standard output");
}

void Console::write_untrusted(std::string_view text) const {
  is_terminal_ ? write(escape_controls(text)) : write(text);
}

// Each piece resets the style, so that the terminal is left as it was however the process ends.
void Console::write_dimmed(std::string_view text) const {
  dims_ ? write("\x1b[2m" + escape_controls(text) + "\x1b[0m") : write_untrusted(text);
}

const Console& standard_output() {
  static const Console console(kStandardOutput);
  return console;
}

const Console& standard_error() {
  static const Console console(kStandardError);
  return console;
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
