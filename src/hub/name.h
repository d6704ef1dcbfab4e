#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace qwick {

struct HubName {
  std::string repository;  // "owner/name"
  std::string variant;     // after the colon: a GGUF's quantisation or file name, or an export's folder. May be empty.

  std::string text() const { return variant.empty() ? repository : repository + ':' + variant; }
};

// Every part of the result is safe in a path and in a URL.
std::optional<HubName> parse_hub_name(std::string_view text);

// Percent-encodes all but letters, digits, "-._~" and the characters in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = "");
std::string percent_decode(std::string_view text);

}  // namespace qwick
