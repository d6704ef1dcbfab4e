#include "base/os/folders.h"

#include <algorithm>

namespace qwick {

namespace fs = std::filesystem;

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool is_link(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored);
}

// lexically_normal() would also fold "link/..", which leads elsewhere than to the link's folder.
fs::path absolute_path(const fs::path& path) {
  fs::path result;
  for (const fs::path& name : fs::absolute(path)) {
    if (name != ".") result /= name;
  }
  return result;
}

fs::path real_path(const fs::path& path, std::error_code& error) { return fs::canonical(path, error); }

fs::path real_path_so_far(const fs::path& path) { return fs::weakly_canonical(path); }

std::optional<std::string> find_fault_in_name(const fs::path& /*path*/) { return std::nullopt; }

void rename_over(const fs::path& from, const fs::path& to, std::error_code& error) { fs::rename(from, to, error); }

bool remove_file(const fs::path& path, std::error_code& error) { return fs::remove(path, error); }

void remove_tree(const fs::path& path, std::error_code& error) { fs::remove_all(path, error); }

}  // namespace qwick
