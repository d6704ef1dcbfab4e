#include "formats/reading/source_files.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/os/folders.h"

namespace qwick {

std::vector<std::string> names_in_folder(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  with_file_errors([&] {
    for (const std::filesystem::path& entry : list_folder(folder)) names.push_back(utf8_of(entry.filename()));
  });
  return names;
}

bool starts_with(const File& file, std::string_view prefix) {
  if (file.size() < prefix.size()) return false;
  std::string start(prefix.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start == prefix;
}

File open_large_file(const std::filesystem::path& path) {
  File file = File::open_to_read(path);
  if (starts_with(file, "version https://git-lfs")) {
    fail(ErrorKind::kBadModel, "{} is a Git LFS pointer and not the file itself; run `git lfs pull` in its folder",
         path);
  }
  return file;
}

}  // namespace qwick
