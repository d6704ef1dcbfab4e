#pragma once

#include <string>
#include <string_view>

#include "base/strings/text_file.h"

namespace qwick::cli {

inline constexpr std::string_view kEncodingRemedy =
    "name its encoding, as in --encoding GB18030, or convert it to UTF-8";

// These read all of a file or a pipe, as raw bytes or as decoded text. "-" is standard input.
std::string read_bytes(const std::string& path);
std::string read_text(const std::string& path, const std::string& encoding);

}  // namespace qwick::cli
