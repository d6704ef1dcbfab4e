#pragma once

#include <string>
#include <string_view>

namespace qwick {

// Unicode Normalization Form C of valid UTF-8.
std::string to_nfc(std::string_view text);

}  // namespace qwick
