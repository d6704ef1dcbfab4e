#include "base/os/places.h"

#include "base/os/folders.h"
#include "base/os/paths.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> folder_in(const char* variable) {
  const std::optional<std::string> value = environment(variable);
  return value ? std::optional(to_path(*value)) : std::nullopt;
}

}  // namespace

std::optional<fs::path> home_folder() { return folder_in("USERPROFILE"); }

std::optional<fs::path> local_data_folder() { return folder_in("LOCALAPPDATA"); }

std::optional<fs::path> service_home(std::string_view /*name*/) { return std::nullopt; }

// A drive's letter follows a third slash, as in file:///C:/Users.
fs::path path_in_file_url(std::string_view rest) {
  return to_path(rest.starts_with('/') && to_path(rest.substr(1)).has_root_name() ? rest.substr(1) : rest);
}

std::vector<fs::path> python_package_folders() {
  std::vector<fs::path> folders;
  const std::string search_path = environment("PATH").value_or("");
  for (const std::string_view entry : split_at(search_path, ';')) {
    const fs::path folder = to_path(entry);
    if (!is_present(folder / "python.exe")) continue;
    // A virtual environment has its Python in Scripts, and an installation has it at the top.
    folders.push_back((is_present(folder / "../pyvenv.cfg") ? folder / ".." : folder) / "Lib/site-packages");
  }
  const auto add_each = [&](const fs::path& parent, const char* packages) {
    for (const fs::path& python : entries_named(parent, "Python3")) folders.push_back(python / packages);
  };
  // These are for `pip install --user`, for python.org's installer, and for Microsoft's store.
  const fs::path local = local_data_folder().value_or("");
  add_each(folder_in("APPDATA").value_or("") / "Python", "site-packages");
  add_each(local / "Programs/Python", "Lib/site-packages");
  for (const fs::path& app : entries_named(local / "Packages", "PythonSoftwareFoundation.Python.3")) {
    add_each(app / "LocalCache/local-packages", "site-packages");
  }
  std::erase_if(folders, [](const fs::path& folder) { return folder.is_relative(); });
  return folders;
}

}  // namespace qwick
