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

}  // namespace qwick
