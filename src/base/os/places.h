#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Where this system's conventions put things.
namespace qwick {

std::optional<std::filesystem::path> home_folder();
// The folder for programs' caches, on a system that has one apart from the ~/.cache of the XDG convention.
std::optional<std::filesystem::path> local_data_folder();
// Where a service of this name has its home, on a system that gives it one.
std::optional<std::filesystem::path> service_home(std::string_view name);

// Expands a leading "~/".
std::filesystem::path with_home_expanded(std::string_view text);
// Takes what follows "file://" in an address.
std::filesystem::path path_in_file_url(std::string_view rest);

// Lists the folders in which pip may have put a wheel, for each Python that the user may mean. None is relative, since
// code must not be loaded from whatever folder the user happens to be in.
std::vector<std::filesystem::path> python_package_folders();

// Returns the entries whose names have this start. Where the rest is a release's number, the later ones come first.
std::vector<std::filesystem::path> entries_named(const std::filesystem::path& folder, std::string_view start);

}  // namespace qwick
