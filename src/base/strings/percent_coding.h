#pragma once

#include <string>
#include <string_view>

namespace qwick {

// Encodes all but letters, digits, "-._~" and the characters in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = "");
// A % without two hexadecimal digits after it stays as it is.
std::string percent_decode(std::string_view text);

}  // namespace qwick
