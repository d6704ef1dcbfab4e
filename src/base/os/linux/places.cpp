#include "base/os/places.h"

#include <dlfcn.h>

#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

// The folder that holds this code, which in a shared library is not the program's.
fs::path library_folder() {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void*>(&library_folder), &found) == 0) return {};
  return fs::path(found.dli_fname).parent_path();
}

}  // namespace

std::optional<fs::path> home_folder() { return environment("HOME"); }

std::optional<fs::path> local_data_folder() { return std::nullopt; }

std::optional<fs::path> service_home(std::string_view name) { return fs::path("/usr/share") / name; }

fs::path path_in_file_url(std::string_view rest) { return rest; }

std::vector<fs::path> python_package_folders() {
  std::vector<fs::path> prefixes = {program_folder().parent_path()};
  const std::string search_path = environment("PATH").value_or("");
  for (const fs::path folder : split_at(search_path, ':')) {
    if (std::error_code ignored; fs::exists(folder / "python3", ignored)) prefixes.push_back(folder / "..");
  }
  prefixes.insert(prefixes.end(), {home_folder().value_or("") / ".local", "/usr/local"});
  std::vector<fs::path> folders;
  // A library that is not in the program's folder is our own wheel's, and other wheels lie beside that.
  if (library_folder() != program_folder()) folders.push_back(library_folder().parent_path());
  for (const fs::path& prefix : prefixes) {
    for (const fs::path& python : entries_named(prefix / "lib", "python3")) {
      folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  std::erase_if(folders, [](const fs::path& folder) { return folder.is_relative(); });
  return folders;
}

}  // namespace qwick
