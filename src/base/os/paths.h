#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// The only conversions between paths and text. A path's own string() and its constructor use the system's narrow
// encoding, which on Windows cannot spell every name. Our text is always UTF-8, and separates folders with "/", which
// every system takes.
namespace qwick {

// On Linux both copy the bytes, so a name that is not UTF-8 still finds its file. On Windows, what is not a character
// becomes U+FFFD, so neither throws.
std::string utf8_of(const std::filesystem::path& path);
std::filesystem::path to_path(std::string_view utf8);

// Returns whether the name, when it is appended to a folder, stays in that very folder.
inline bool is_bare_file_name(std::string_view name) {
  return !name.empty() && name.find('\0') == std::string_view::npos && !to_path(name).has_parent_path();
}

// Returns "model.gguf.partial" for "model.gguf" and ".partial".
inline std::filesystem::path with_suffix(std::filesystem::path path, const char* suffix) { return path += suffix; }

}  // namespace qwick
