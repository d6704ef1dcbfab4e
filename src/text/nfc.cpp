#include "text/nfc.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/strings/utf8.h"

namespace qwick {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

// Whether nothing that comes before the character can combine with it or change places with it.
bool starts_segment(char32_t code_point) {
  const bool is_han = code_point >= 0x4E00 && code_point <= 0x9FFF;
  // U+11A7 joins nothing, but older utf8proc takes it for an empty final consonant and deletes it.
  return code_point < 0x300 || is_han || code_point == 0x11A7;
}

int combining_class(utf8proc_int32_t code_point) { return utf8proc_get_property(code_point)->combining_class; }

void decompose(std::string_view text, CodePoints& out) {
  while (!text.empty()) {
    const Utf8Step step = read_utf8(text);
    std::array<utf8proc_int32_t, 4> parts{};  // the longest canonical decomposition
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(step.code_point), parts.data(),
                                               parts.size(), kOptions, nullptr);
    QWICK_ASSERT(count > 0 && static_cast<size_t>(count) <= parts.size());
    out.insert(out.end(), parts.begin(), parts.begin() + count);
    text.remove_prefix(step.length);
  }
}

// utf8proc_map does this with a bubble sort, which is quadratic in a run of marks.
void order_marks(CodePoints& text) {
  const auto is_mark = [](utf8proc_int32_t code_point) { return combining_class(code_point) != 0; };
  for (auto end = text.begin(); end != text.end();) {
    const auto begin = std::find_if(end, text.end(), is_mark);
    end = std::find_if_not(begin, text.end(), is_mark);
    if (end - begin < 2) continue;
    std::multimap<int, utf8proc_int32_t> by_class;  // keeps equals in their order
    for (auto mark = begin; mark != end; ++mark) by_class.emplace(combining_class(*mark), *mark);
    std::transform(by_class.begin(), by_class.end(), begin, [](const auto& entry) { return entry.second; });
  }
}

void append_normalized(std::string_view segment, CodePoints& scratch, std::string& out) {
  scratch.clear();
  decompose(segment, scratch);
  order_marks(scratch);
  const auto count = utf8proc_normalize_utf32(scratch.data(), static_cast<utf8proc_ssize_t>(scratch.size()), kOptions);
  for (utf8proc_ssize_t i = 0; i < count; ++i) append_utf8(out, static_cast<char32_t>(scratch[i]));
}

}  // namespace

std::string to_nfc(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  CodePoints scratch;
  while (!text.empty()) {
    const Utf8Step first = read_utf8(text);
    size_t length = first.length;
    while (length < text.size()) {
      const Utf8Step next = read_utf8(text.substr(length));
      if (starts_segment(next.code_point)) break;
      length += next.length;
    }
    // Most segments are one Latin letter or Han character, and already normal.
    if (length == first.length && starts_segment(first.code_point)) {
      out += text.substr(0, length);
    } else {
      append_normalized(text.substr(0, length), scratch, out);
    }
    text.remove_prefix(length);
  }
  return out;
}

}  // namespace qwick
