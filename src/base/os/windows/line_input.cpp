#include "base/os/line_input.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/os/windows/console.h"

namespace qwick {
namespace {

// The console does not announce a paste, but no one types the next key this soon after Enter.
bool is_paste_going_on() {
  constexpr DWORD kMillisecondsBetweenPastedKeys = 20;
  Sleep(kMillisecondsBetweenPastedKeys);
  std::array<INPUT_RECORD, 64> events{};
  DWORD count = 0;
  PeekConsoleInputW(handle_of(kStandardInput), events.data(), events.size(), &count);
  return std::ranges::any_of(std::span(events).first(count), [](const INPUT_RECORD& event) {
    return event.EventType == KEY_EVENT && event.Event.KeyEvent.bKeyDown != 0 &&
           event.Event.KeyEvent.uChar.UnicodeChar != 0;
  });
}

class ConsoleLineInput final : public LineInput {
 public:
  explicit ConsoleLineInput(Descriptor output) : output_(output) {}

  std::optional<std::string> read(std::string_view prompt) override {
    show(prompt);
    std::string entry;
    ConsoleLine line = read_console_line();
    for (; line.end == ConsoleLine::End::kEnter && is_paste_going_on(); line = read_console_line())
      entry += line.text + '\n';
    entry += line.text;
    if (line.end == ConsoleLine::End::kEnter) return entry;
    show("\n");
    if (line.end == ConsoleLine::End::kEndOfInput) return entry.empty() ? std::nullopt : std::optional(entry);
    return "";
  }

  // The console keeps the history itself, for as long as its window is open.
  void remember(std::string_view /*entry*/) override {}

 private:
  // A console that has gone shows in the next read.
  void show(std::string_view text) const { [[maybe_unused]] const std::error_code ignored = write_all(output_, text); }

  Descriptor output_;
};

}  // namespace

std::unique_ptr<LineInput> open_line_input(Descriptor output, const std::filesystem::path& /*history_file*/) {
  return std::make_unique<ConsoleLineInput>(output);
}

// The console takes Alt-Enter for itself.
std::string_view describe_line_break_key() { return ""; }

}  // namespace qwick
