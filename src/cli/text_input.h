#pragma once

#include <string>
#include <string_view>

namespace qwick::cli {

// UTF-8 or UTF-16 as editors and shells save them, to UTF-8 with no byte order mark and with "\n" between lines.
// `origin` names the text in errors.
std::string decode_text(std::string_view bytes, std::string_view origin);
// The same, but what is not text stays in it.
std::string decode_unchecked(std::string_view bytes);

// All of a file or a pipe, as it is or decoded. "-" is standard input.
std::string read_bytes(const std::string& path);
std::string read_text(const std::string& path);

bool input_is_terminal();

}  // namespace qwick::cli
