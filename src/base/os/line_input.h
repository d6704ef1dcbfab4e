#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/streams.h"

namespace qwick {

// Reads lines from the terminal on standard input, with the editing keys and the history that users of this system
// know. Lines that are pasted together count as one.
class LineInput {
 public:
  virtual ~LineInput() = default;

  // Returns nothing at the end of input, and "" if an InterruptCatcher has caught Ctrl-C.
  virtual std::optional<std::string> read(std::string_view prompt) = 0;
  virtual void remember(std::string_view entry) = 0;
};

// The prompt goes to `output`. The history outlives the process in that file, unless the path is empty or the system's
// console keeps its own.
std::unique_ptr<LineInput> open_line_input(Descriptor output, const std::filesystem::path& history_file);

// Returns a sentence about the key that starts another line within an entry, or nothing if there is no such key.
std::string_view describe_line_break_key();

}  // namespace qwick
