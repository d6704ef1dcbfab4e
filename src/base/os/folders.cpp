#include "base/os/folders.h"

#include <algorithm>
#include <iterator>

namespace qwick {
namespace {

namespace fs = std::filesystem;

void throw_on(const std::error_code& error, const fs::path& path) {
  if (error) throw fs::filesystem_error("cannot use", path, error);
}

}  // namespace

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries = list_folder(folder, error);
  throw_on(error, folder);
  return entries;
}

std::vector<fs::path> list_files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& entry : list_folder(folder)) {
    if (!fs::is_directory(entry)) {
      files.push_back(entry);
    } else if (!is_link(entry)) {
      std::ranges::move(list_files_below(entry), std::back_inserter(files));
    }
  }
  return files;
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) || is_link(path);
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = real_path(path, error);
  throw_on(error, path);
  return real;
}

void rename_over(const fs::path& from, const fs::path& to) {
  std::error_code error;
  rename_over(from, to, error);
  throw_on(error, from);
}

bool remove_file(const fs::path& path) {
  std::error_code error;
  const bool was_removed = remove_file(path, error);
  throw_on(error, path);
  return was_removed;
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  remove_tree(path, error);
  throw_on(error, path);
}

}  // namespace qwick
