#include "hub/name.h"

#include <algorithm>

#include "base/strings/strings.h"

namespace qwick {
namespace {

bool is_plain_word(std::string_view word) {
  constexpr size_t kMaxLength = 200;
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_' || c == '.';
  };
  return !word.empty() && word.size() <= kMaxLength && word[0] != '.' &&
         std::ranges::all_of(to_lower_case(word), is_plain);
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string_view text) {
  const std::vector<std::string_view> halves = split_at(text, ':');
  const std::vector<std::string_view> parts = split_at(halves[0], '/');
  if (halves.size() > 2 || parts.size() != 2 || !std::ranges::all_of(parts, is_plain_word)) return std::nullopt;
  if (halves.size() == 2) {
    if (!is_plain_word(halves[1])) return std::nullopt;
    return HubName{std::string(halves[0]), std::string(halves[1])};
  }
  // "models/small.gguf" is a mistyped path, and the hub's answer would only confuse.
  if (text.ends_with(".gguf") || text.ends_with(".json") || text.ends_with(".qwick")) return std::nullopt;
  return HubName{std::string(text), ""};
}

}  // namespace qwick
