#include "base/os/windows/console.h"

#include <io.h>

#include "base/os/process.h"
#include "base/os/signals.h"
#include "base/os/terminal.h"

namespace qwick {
namespace {

// The handler of Ctrl-C runs on another thread, and may come after the read that it has broken off.
bool await_interrupt() {
  constexpr int kAttempts = 200, kPauseMilliseconds = 5;
  for (int attempt = 0; attempt < kAttempts && !InterruptCatcher::flag(); ++attempt) Sleep(kPauseMilliseconds);
  return InterruptCatcher::flag();
}

}  // namespace

HANDLE handle_of(Descriptor descriptor) { return std::bit_cast<HANDLE>(_get_osfhandle(descriptor)); }

std::optional<DWORD> console_mode(Descriptor descriptor) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(descriptor), &mode) != 0 ? std::optional(mode) : std::nullopt;
}

std::error_code write_to_console(HANDLE console, std::string_view text) {
  const std::wstring wide = to_utf16(text);
  DWORD count = 0;
  for (size_t done = 0; done < wide.size(); done += count) {
    if (WriteConsoleW(console, &wide[done], wide.size() - done, &count, nullptr) == 0) return last_error();
  }
  return {};
}

ConsoleLine read_console_line() {
  constexpr wchar_t kControlD = 4, kControlZ = 26;
  constexpr size_t kLongestLine = 1 << 18;  // The console takes no more keys than the buffer holds.
  HANDLE console = handle_of(kStandardInput);
  // A program that ran before may have left the console without its editing.
  if (const std::optional<DWORD> mode = console_mode(kStandardInput)) {
    SetConsoleMode(console, (*mode | ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT | ENABLE_PROCESSED_INPUT) &
                                ~ENABLE_VIRTUAL_TERMINAL_INPUT);
  }
  CONSOLE_READCONSOLE_CONTROL control = {.nLength = sizeof(control), .dwCtrlWakeupMask = 1U << kControlD};
  std::wstring line(kLongestLine, L'\0');
  DWORD count = 0;
  if (ReadConsoleW(console, line.data(), kLongestLine, &count, &control) == 0 || count == 0) {
    return {.end = await_interrupt() ? ConsoleLine::End::kInterrupt : ConsoleLine::End::kEndOfInput};
  }
  line.resize(count);
  const bool is_last = line.starts_with(kControlZ) || line.find(kControlD) != std::wstring::npos;
  line.resize(std::min(line.size(), line.find_first_of(L"\r\n\x04\x1a")));
  return {from_utf16(line), is_last ? ConsoleLine::End::kEndOfInput : ConsoleLine::End::kEnter};
}

bool is_terminal(Descriptor descriptor) { return console_mode(descriptor).has_value(); }

std::optional<int> terminal_columns(Descriptor descriptor) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(handle_of(descriptor), &screen) == 0) return std::nullopt;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

// Windows' consoles set no TERM. The mode is one that prepare_process() asks for, and that the legacy console refuses.
bool understands_escapes(Descriptor descriptor) {
  return (console_mode(descriptor).value_or(0) & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0 &&
         environment("TERM") != "dumb";
}

}  // namespace qwick
