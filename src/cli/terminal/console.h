#pragma once

#include <string>
#include <string_view>
#include <system_error>

#include "base/os/streams.h"

namespace qwick::cli {

// This is thrown when standard output cannot be written. It is not an Error, since a chat carries on after those.
class OutputFailure : public std::system_error {
 public:
  using std::system_error::system_error;
};

// Standard output or standard error, unbuffered.
class Console {
 public:
  explicit Console(Descriptor descriptor);

  bool is_terminal() const { return is_terminal_; }
  // Whether escape sequences will be understood.
  bool is_capable() const { return is_capable_; }
  int columns() const;

  void write(std::string_view bytes) const;
  // Writes text from a model, with control characters escaped if it goes to a terminal. A pipe or a file gets it
  // unchanged.
  void write_untrusted(std::string_view text) const;
  // Acts like write_untrusted(), and dims the text if the terminal can do that and NO_COLOR is not set.
  void write_dimmed(std::string_view text) const;

 private:
  Descriptor descriptor_;
  bool is_terminal_;
  bool is_capable_;
  bool dims_;
};

const Console& standard_output();
const Console& standard_error();

// Keeps tabs and line feeds, drops carriage returns, and writes other control characters as \xNN.
std::string escape_controls(std::string_view text);

}  // namespace qwick::cli
