#include "cli/terminal/line_editor.h"

#include <string_view>

#include "base/os/signals.h"

namespace qwick::cli {
namespace {

constexpr std::string_view kQuotes = R"(""")";

// Returns where three quotes open a message or a command's text, or npos. Elsewhere they are text, as in pasted Python.
size_t find_opening_quotes(std::string_view line) {
  const size_t quotes = line.find(kQuotes);
  const bool follows_command = line.starts_with("/system ") || line.starts_with("/set system ");
  if (quotes == 0 || quotes == std::string_view::npos) return quotes;
  return follows_command && line.substr(0, quotes).ends_with("system ") ? quotes : std::string_view::npos;
}

}  // namespace

const Console& LineEditor::console() { return standard_output().is_terminal() ? standard_output() : standard_error(); }

LineEditor::LineEditor(const std::filesystem::path& history_file)
    : input_(open_line_input(standard_output().is_terminal() ? kStandardOutput : kStandardError, history_file)) {}

std::optional<LineEditor::Entry> LineEditor::read() {
  const std::optional<std::string> first = input_->read("> ");
  if (!first) return std::nullopt;
  std::string typed = *first;
  const size_t opening = find_opening_quotes(typed);
  const auto is_open = [&] {
    return opening != std::string::npos && typed.find(kQuotes, opening + kQuotes.size()) == std::string::npos;
  };
  while (is_open()) {
    const std::optional<std::string> more = input_->read(". ");
    if (InterruptCatcher::flag()) return Entry{};
    typed += more ? '\n' + *more : std::string(kQuotes);
  }
  input_->remember(typed);
  // Text that goes on after its closing quotes, as a pasted Python file may, is left as it is.
  const size_t end = typed.find_last_not_of(" \t\n") + 1;
  if (opening != std::string::npos && typed.substr(0, end).ends_with(kQuotes)) {
    std::string inside = typed.substr(opening + kQuotes.size(), end - opening - 2 * kQuotes.size());
    if (inside.starts_with('\n')) inside.erase(0, 1);
    if (inside.ends_with('\n')) inside.pop_back();
    typed.replace(opening, std::string::npos, inside);
  }
  return Entry{.text = typed, .is_quoted = opening == 0};
}

}  // namespace qwick::cli
