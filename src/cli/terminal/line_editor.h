#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/os/line_input.h"
#include "cli/terminal/console.h"

namespace qwick::cli {

// Reads messages from a terminal, with editing and a history. Pasted lines stay in one message, and so do those
// between two marks of three quotes.
class LineEditor {
 public:
  struct Entry {
    std::string text;
    bool is_quoted = false;  // from its very start, so that it cannot be a command
  };

  // The path is as for open_line_input().
  explicit LineEditor(const std::filesystem::path& history_file);

  // Returns the next message, or nothing at the end of input. A line that a signal interrupted comes back as "".
  std::optional<Entry> read();

  // Where the prompt is shown: standard output, unless that is redirected.
  static const Console& console();

 private:
  std::unique_ptr<LineInput> input_;
};

}  // namespace qwick::cli
