#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace qwick {

inline constexpr char32_t kLastChar = 0x10FFFF;
inline constexpr char32_t kFirstSurrogate = 0xD800, kFirstLowSurrogate = 0xDC00, kLastSurrogate = 0xDFFF;

constexpr bool is_surrogate(char32_t c) { return c >= kFirstSurrogate && c <= kLastSurrogate; }
constexpr char32_t from_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - kFirstSurrogate) << 10) + (low - kFirstLowSurrogate);
}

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
