#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

// The operations on names that std::filesystem gets wrong on Windows. There it knows neither links nor network shares,
// lists no folder with a long path, and can neither replace nor remove a file that is in use. As in std::filesystem, an
// overload without an error code throws filesystem_error.
namespace qwick {

// Returns the folder's entries in the order of their names.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder, std::error_code& error);
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);
// Returns all that is not a folder, at any depth. Links to folders are neither followed nor listed.
std::vector<std::filesystem::path> list_files_below(const std::filesystem::path& folder);

// Windows' junctions count as links too.
bool is_link(const std::filesystem::path& path);
// Unlike std::filesystem::exists(), this counts a link that leads nowhere, so that reading it gives an error and a part
// of a model is not silently left out.
bool is_present(const std::filesystem::path& path);

// Returns an absolute path in which no name is a single dot.
std::filesystem::path absolute_path(const std::filesystem::path& path);
// Returns an absolute path without links and dots, of something that exists.
std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& error);
std::filesystem::path real_path(const std::filesystem::path& path);
// As real_path(), but the end of the path need not exist.
std::filesystem::path real_path_so_far(const std::filesystem::path& path);

// Says why this system can have no file of this path, if that is so.
std::optional<std::string> find_fault_in_name(const std::filesystem::path& path);

// With these three, a process that has the old file open or mapped keeps its contents, and the name is free at once.
void rename_over(const std::filesystem::path& from, const std::filesystem::path& to, std::error_code& error);
void rename_over(const std::filesystem::path& from, const std::filesystem::path& to);
// Removes a file, a link or an empty folder. Returns false if it has not, and it is no error that there was none.
bool remove_file(const std::filesystem::path& path, std::error_code& error);
bool remove_file(const std::filesystem::path& path);
// Removes a folder and all that it holds. Links are removed, and never followed.
void remove_tree(const std::filesystem::path& path, std::error_code& error);
void remove_tree(const std::filesystem::path& path);

}  // namespace qwick
