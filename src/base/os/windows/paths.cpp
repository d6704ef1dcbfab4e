#include "base/os/paths.h"

#include <algorithm>

#include "base/os/windows/win32.h"

namespace qwick {

// The path's own generic form would drop one of the two slashes that begin the name of a network share.
std::string utf8_of(const std::filesystem::path& path) {
  std::string text = from_utf16(path.native());
  std::ranges::replace(text, '\\', '/');
  return text;
}

std::filesystem::path to_path(std::string_view utf8) { return to_utf16(utf8); }

}  // namespace qwick
