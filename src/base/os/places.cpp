#include "base/os/places.h"

#include <algorithm>
#include <functional>

#include "base/os/folders.h"
#include "base/os/paths.h"

namespace qwick {

namespace fs = std::filesystem;

fs::path with_home_expanded(std::string_view text) {
  const std::optional<fs::path> home = home_folder();
  return home && utf8_of(to_path(text)).starts_with("~/") ? to_path(utf8_of(*home).append(text.substr(1)))
                                                          : to_path(text);
}

std::vector<fs::path> entries_named(const fs::path& folder, std::string_view start) {
  std::error_code unreadable;
  std::vector<fs::path> paths = list_folder(folder, unreadable);
  std::erase_if(paths, [&](const fs::path& path) { return !utf8_of(path.filename()).starts_with(start); });
  std::ranges::sort(paths, std::greater(), [](const fs::path& path) { return std::pair(path.native().size(), path); });
  return paths;
}

}  // namespace qwick
