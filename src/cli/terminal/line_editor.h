#pragma once

#include <histedit.h>

#include <memory>
#include <optional>
#include <string>

#include "cli/terminal/console.h"

namespace qwick::cli {

// Reads messages from a terminal, with editing and a history that is never saved. Pasted lines stay in one message.
class LineEditor {
 public:
  LineEditor();

  // Returns the next message, or nothing at the end of input. A line that a signal interrupted comes back as "".
  std::optional<std::string> read();

  // Where the prompt is shown: standard output, unless that is redirected.
  static const Console& console();

 private:
  std::unique_ptr<HistoryW, decltype(&history_wend)> history_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_;
};

}  // namespace qwick::cli
