#include "base/strings/utf8.h"

#include <utf8proc.h>

#include <array>

#include "base/fmt.h"

namespace qwick {

Utf8Step read_utf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {Utf8Step::kValid, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {Utf8Step::kInvalid, 1, 0};

  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code_point = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (i == text.size()) return {Utf8Step::kCutShort, i, 0};
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < low || byte > high) return {Utf8Step::kInvalid, i, 0};
    code_point = code_point << 6 | (byte & 0x3FU);
    low = 0x80;
    high = 0xBF;
  }
  return {Utf8Step::kValid, length, code_point};
}

size_t find_invalid_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const Utf8Step step = read_utf8(text.substr(at));
    if (step.status != Utf8Step::kValid) return at;
    at += step.length;
  }
  return std::string_view::npos;
}

void append_utf8(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(bytes.begin(), bytes.begin() + length);
}

std::string printable_line(std::string_view text) {
  constexpr size_t kEndBytes = 1000;
  if (text.size() > 2 * kEndBytes) {
    return printable_line(text.substr(0, kEndBytes)) + "..." + printable_line(text.substr(text.size() - kEndBytes));
  }
  std::string line;
  while (!text.empty()) {
    const Utf8Step step = read_utf8(text);
    const bool is_control = step.code_point < 0x20 || (step.code_point >= 0x7F && step.code_point < 0xA0);
    if (step.status == Utf8Step::kValid && !is_control) {
      line += text.substr(0, step.length);
    } else {
      for (const unsigned char byte : text.substr(0, step.length)) line += fmt::format("\\x{:02x}", byte);
    }
    text.remove_prefix(step.length);
  }
  return line;
}

}  // namespace qwick
