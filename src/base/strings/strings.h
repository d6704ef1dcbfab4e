#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace qwick {

// Empty unless the whole text is a decimal number that fits.
template <class T>
std::optional<T> parse_integer(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> split_at(std::string_view text, char separator);

// Whether it begins with http:// or https://, in any case.
bool is_web_url(std::string_view text);

// Both know only ASCII, whatever the locale.
std::string_view trim_space(std::string_view text);
std::string to_lower_case(std::string_view text);

}  // namespace qwick
