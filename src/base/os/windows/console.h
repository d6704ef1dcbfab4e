#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/os/streams.h"
#include "base/os/windows/win32.h"

// The console is read and written in UTF-16, so that its code page, which is the shell's too, matters to nothing.
namespace qwick {

HANDLE handle_of(Descriptor descriptor);
// Returns nothing if it is no console.
std::optional<DWORD> console_mode(Descriptor descriptor);

std::error_code write_to_console(HANDLE console, std::string_view text);

struct ConsoleLine {
  enum class End { kEnter, kEndOfInput, kInterrupt };
  std::string text;  // without its line break
  End end;
};

// Reads from standard input with the console's own editing and history. Ctrl-D ends the input, as does Windows' Ctrl-Z
// and Enter.
ConsoleLine read_console_line();

}  // namespace qwick
