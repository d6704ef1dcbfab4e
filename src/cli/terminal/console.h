#pragma once

#include <string>
#include <string_view>
#include <system_error>

#include "base/os/streams.h"

namespace qwick::cli {

// Standard output cannot be written. Not an Error, since a chat outlives those.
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
  // For text from a model, which must not drive a terminal. A pipe or a file gets it unchanged.
  void write_untrusted(std::string_view text) const;
  // Likewise, and fainter where that is possible and NO_COLOR is not set.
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
