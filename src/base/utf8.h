#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace qwick {

struct Utf8Step {
  enum Status { kValid, kInvalid, kCutShort };
  Status status;
  size_t length;  // of the character; otherwise of the bytes that one U+FFFD replaces
  char32_t code_point;
};

// Reads the first character of a text that is not empty.
Utf8Step read_utf8(std::string_view text);

// The offset of the first byte that is not part of a valid character, or npos.
size_t find_invalid_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);

// Writes control characters and broken bytes as \xNN, and drops the middle of a very long text.
std::string printable_line(std::string_view text);

}  // namespace qwick
