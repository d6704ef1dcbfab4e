#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/strings/utf8.h"

namespace qwick::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

bool is_line_break(char32_t c) {
  return (c >= 0x0A && c <= 0x0D) || (c >= 0x1C && c <= 0x1E) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

bool is_space(char32_t c) {
  return c == '\t' || c == 0x1F || is_line_break(c) ||
         utf8proc_category(static_cast<utf8proc_int32_t>(c)) == UTF8PROC_CATEGORY_ZS;
}

// The offset of the first character from `at` on for which the predicate does not hold.
template <class Predicate>
size_t skip(std::string_view text, size_t at, const Predicate& predicate) {
  while (at < text.size()) {
    const Utf8Step step = read_utf8(text.substr(at));
    if (!predicate(step.code_point)) break;
    at += step.length;
  }
  return at;
}

template <class Predicate>
std::string_view strip_if(std::string_view text, Ends ends, const Predicate& predicate) {
  if (ends != Ends::kRight) text.remove_prefix(skip(text, 0, predicate));
  while (ends != Ends::kLeft && !text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && is_continuation(text[last])) --last;
    if (!predicate(read_utf8(text.substr(last)).code_point)) break;
    text = text.substr(0, last);
  }
  return text;
}

void add_part(Items& parts, const MarkedText& text, size_t begin, size_t end) {
  Value::check_item_count(parts.size() + 1);
  parts.push_back(Value::string(text.substr(begin, end - begin)));
}

Items split_at_spaces(const MarkedText& text, std::int64_t count) {
  Items parts;
  for (size_t at = skip(text.view(), 0, is_space); at < text.size();) {
    const size_t end = count-- == 0 ? text.size() : skip(text.view(), at, [](char32_t c) { return !is_space(c); });
    add_part(parts, text, at, end);
    at = skip(text.view(), end, is_space);
  }
  return parts;
}

}  // namespace

size_t count_characters(std::string_view text) {
  return text.size() - static_cast<size_t>(std::count_if(text.begin(), text.end(), is_continuation));
}

size_t offset_of_character(std::string_view text, size_t index) {
  return skip(text, 0, [&](char32_t) { return index-- > 0; });
}

Items characters(const MarkedText& text) {
  Items parts;
  for (size_t at = 0; at < text.size();) {
    const size_t end = at + read_utf8(text.view().substr(at)).length;
    add_part(parts, text, at, end);
    at = end;
  }
  return parts;
}

// The standard's searches can take the product of the two lengths, so a long needle gets Knuth, Morris and Pratt's.
size_t find(std::string_view text, std::string_view needle, size_t from) {
  constexpr size_t kShortNeedle = 32;
  if (needle.size() <= kShortNeedle || needle.size() > text.size() - from) return text.find(needle, from);
  std::vector<size_t> borders(needle.size());  // For each prefix, this is the longest shorter one that also ends it.
  const auto extend = [&](size_t matched, char next) {
    while (matched > 0 && needle[matched] != next) matched = borders[matched - 1];
    return matched + (needle[matched] == next ? 1 : 0);
  };
  for (size_t i = 1; i < needle.size(); ++i) borders[i] = extend(borders[i - 1], needle[i]);
  for (size_t at = from, matched = 0; at < text.size(); ++at) {
    matched = extend(matched, text[at]);
    if (matched == needle.size()) return at + 1 - matched;
  }
  return kNowhere;
}

std::string_view strip_spaces(std::string_view text, Ends ends) { return strip_if(text, ends, is_space); }

MarkedText strip(const MarkedText& text, const Value& letters, Ends ends) {
  std::string_view kept;
  if (letters.is_given()) {
    std::u32string set;
    skip(letters.view(), 0, [&](char32_t c) {
      set += c;
      return true;
    });
    std::sort(set.begin(), set.end());
    kept = strip_if(text.view(), ends, [&](char32_t c) { return std::binary_search(set.begin(), set.end(), c); });
  } else {
    kept = strip_spaces(text.view(), ends);
  }
  return text.substr(static_cast<size_t>(kept.data() - text.view().data()), kept.size());
}

Items split(const MarkedText& text, const Value& separator, std::int64_t count) {
  count = std::max<std::int64_t>(count, -1);
  if (!separator.is_given()) return split_at_spaces(text, count);
  if (separator.view().empty()) fail_render("cannot split at an empty separator");
  Items parts;
  size_t at = 0;
  for (; count != 0; --count) {
    const size_t end = find(text.view(), separator.view(), at);
    if (end == kNowhere) break;
    add_part(parts, text, at, end);
    at = end + separator.view().size();
  }
  add_part(parts, text, at, text.size());
  return parts;
}

Items split_lines(const MarkedText& text) {
  Items lines;
  for (size_t at = 0; at < text.size();) {
    const size_t end = skip(text.view(), at, [](char32_t c) { return !is_line_break(c); });
    add_part(lines, text, at, end);
    const std::string_view rest = text.view().substr(end);
    at = end + (rest.starts_with("\r\n") ? 2 : offset_of_character(rest, 1));
  }
  return lines;
}

MarkedText replace(const MarkedText& text, std::string_view old, const MarkedText& replacement, std::int64_t count) {
  MarkedText out;
  size_t copied = 0;
  size_t from = 0;
  for (std::int64_t done = 0; done != count; ++done) {
    const size_t at = find(text.view(), old, from);
    if (at == kNowhere) break;
    out.append(text, copied, at - copied);
    out.append(replacement);
    copied = at + old.size();
    // The empty string is found between characters, and at both ends.
    if (old.empty() && at == text.size()) break;
    from = old.empty() ? at + offset_of_character(text.view().substr(at), 1) : copied;
  }
  out.append(text, copied);
  return out;
}

MarkedText change_case(const MarkedText& text, Case target) {
  MarkedText out;
  for (size_t at = 0; at < text.size();) {
    const Utf8Step step = read_utf8(text.view().substr(at));
    const auto c = static_cast<utf8proc_int32_t>(step.code_point);
    const bool upper = target == Case::kUpper || (target == Case::kCapitalized && at == 0);
    std::string letter;
    append_utf8(letter, static_cast<char32_t>(upper ? utf8proc_toupper(c) : utf8proc_tolower(c)));
    out.append(letter, text.origin(at, step.length));
    at += step.length;
  }
  return out;
}

}  // namespace qwick::jinja
