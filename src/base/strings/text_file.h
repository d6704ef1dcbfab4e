#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "qwick/error.h"

// Text as editors and shells save it, turned into UTF-8 with no byte order mark and with "\n" between lines. A byte
// order mark says that it is UTF-8 or UTF-16. Without one it is in the given encoding, which is never guessed.
namespace qwick {

inline constexpr const char* kUtf8 = "UTF-8";

// Throws unless the system can decode this encoding.
void check_encoding(const std::string& encoding);

struct TextSource {
  std::string_view origin;  // names the text in errors
  std::string encoding = kUtf8;
  ErrorKind kind = ErrorKind::kInvalidArgument;
  std::string_view remedy = "convert it to UTF-8";
};

// Throws, naming the line, if the bytes are not text in that encoding.
std::string decode_text(std::string_view bytes, const TextSource& source);
// This variant is for a caller that checks each line on its own. What cannot be decoded comes out as invalid UTF-8.
std::string decode_unchecked(std::string_view bytes, const std::string& encoding);

// Reads one of a model's text files, and throws if it is longer than `limit`.
std::string read_text_file(const std::filesystem::path& path, std::uint64_t limit);

}  // namespace qwick
