#include "base/os/folders.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/fmt.h"
#include "base/os/windows/win32.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

// Windows keeps the name of a removed file for as long as anyone has it mapped. So we first give it a name with this
// ending, which listings leave out.
constexpr const char* kRemovedEnding = ".qwick-removed";

void delete_once_unused(const fs::path& path) {
  if (DeleteFileW(path.c_str()) != 0) return;
  SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_NORMAL);  // It may have been marked as read-only.
  open_handle(path, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT);
}

// Virus scanners and indexers open new files for a moment, and allow no renaming meanwhile.
bool move_patiently(const fs::path& from, const fs::path& to, DWORD flags = 0) {
  constexpr int kAttempts = 60, kPauseMilliseconds = 50;
  for (int attempt = 1; MoveFileExW(from.c_str(), to.c_str(), flags) == 0; ++attempt) {
    if (GetLastError() != ERROR_SHARING_VIOLATION || attempt == kAttempts) return false;
    Sleep(kPauseMilliseconds);
  }
  return true;
}

bool has_attribute(const fs::path& path, DWORD attribute) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

bool is_device_name(std::string_view name) {
  constexpr std::array<std::string_view, 4> kDevices = {"aux", "con", "nul", "prn"};
  const std::string stem = to_lower_case(name.substr(0, name.find('.')));
  const bool is_port =
      stem.size() == 4 && (stem.starts_with("com") || stem.starts_with("lpt")) && stem[3] >= '1' && stem[3] <= '9';
  return is_port || std::ranges::count(kDevices, stem) > 0;
}

}  // namespace

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  error.clear();
  WIN32_FIND_DATAW found;
  HANDLE search = FindFirstFileExW((folder / "*").c_str(), FindExInfoBasic, &found, FindExSearchNameMatch, nullptr, 0);
  if (search == INVALID_HANDLE_VALUE) {
    // Only the root of a drive can lack even the dots.
    if (GetLastError() != ERROR_FILE_NOT_FOUND || !has_attribute(folder, FILE_ATTRIBUTE_DIRECTORY))
      error = last_error();
    return {};
  }
  const std::unique_ptr<void, decltype(&FindClose)> owned(search, FindClose);
  std::vector<fs::path> entries;
  do {
    const fs::path name = found.cFileName;
    if (name.extension() == kRemovedEnding) {
      delete_once_unused(folder / name);  // A power cut may have left it.
    } else if (name != "." && name != "..") {
      entries.push_back(folder / name);
    }
  } while (FindNextFileW(search, &found) != 0);
  if (GetLastError() != ERROR_NO_MORE_FILES) error = last_error();
  std::sort(entries.begin(), entries.end());
  return entries;
}

// Not every reparse point is a link: OneDrive marks the files that it keeps with one.
bool is_link(const fs::path& path) {
  if (!has_attribute(path, FILE_ATTRIBUTE_REPARSE_POINT)) return false;
  const OwnedHandle handle = open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  FILE_ATTRIBUTE_TAG_INFO point{};
  return !handle || GetFileInformationByHandleEx(handle.get(), FileAttributeTagInfo, &point, sizeof(point)) == 0 ||
         IsReparseTagNameSurrogate(point.ReparseTag) != 0;
}

fs::path absolute_path(const fs::path& path) {
  const std::wstring full =
      fill_text([&](wchar_t* text, DWORD size) { return GetFullPathNameW(path.c_str(), size, text, nullptr); });
  if (full.empty()) throw fs::filesystem_error("cannot use", path, last_error());
  return full;
}

fs::path real_path(const fs::path& path, std::error_code& error) {
  const OwnedHandle handle = open_handle(path, FILE_READ_ATTRIBUTES);
  error = handle ? std::error_code() : last_error();
  if (error) return {};
  std::wstring real =
      fill_text([&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(handle.get(), text, size, 0); });
  if (real.empty()) real = absolute_path(path);  // Some RAM disks and virtual drives cannot name their files.
  // After these prefixes Windows would take neither "/" nor "..", and users do not know them.
  constexpr std::wstring_view kShare = LR"(\\?\UNC\)", kDrive = LR"(\\?\)";
  if (real.starts_with(kShare)) real.replace(0, kShare.size(), LR"(\\)");
  if (real.starts_with(kDrive)) real.erase(0, kDrive.size());
  const fs::path result = real;
  return result.has_filename() ? result : result.parent_path();
}

fs::path real_path_so_far(const fs::path& path) {
  const fs::path full = absolute_path(path);
  std::error_code missing;
  fs::path real = real_path(full, missing);
  if (!missing) return real;
  return full.has_relative_path() ? real_path_so_far(full.parent_path()) / full.filename() : full;
}

// Windows would refuse only some of these. After a colon it would write to a hidden stream of another file, and it
// would drop a last dot.
std::optional<std::string> find_fault_in_name(const fs::path& path) {
  std::string text = utf8_of(path.relative_path());
  if (utf8_of(path).starts_with("//?/")) text.erase(0, text.find('/', 2));
  for (const std::string_view name : split_at(text, '/')) {
    if (const size_t at = name.find_first_of(R"(<>:"|?*)"); at != std::string_view::npos) {
      return fmt::format("Windows allows no '{}' in a file's name", name[at]);
    }
    if (name != "." && name != ".." && (name.ends_with('.') || name.ends_with(' '))) {
      return "Windows allows no dot or space at the end of a file's name";
    }
    if (is_device_name(name)) return fmt::format("Windows keeps the name {} for a device", name);
  }
  return std::nullopt;
}

// Windows refuses to replace a file that is open, but lets it be renamed. Until the new file is in place the old one
// has a name that nothing sweeps away, so that a power cut loses neither.
void rename_over(const fs::path& from, const fs::path& to, std::error_code& error) {
  error.clear();
  if (move_patiently(from, to, MOVEFILE_REPLACE_EXISTING)) return;
  const bool is_in_use = GetLastError() == ERROR_ACCESS_DENIED || GetLastError() == ERROR_USER_MAPPED_FILE;
  error = last_error();
  if (!is_in_use || !is_present(to) || has_attribute(to, FILE_ATTRIBUTE_DIRECTORY)) return;

  const fs::path replaced = with_suffix(to, ".qwick-replaced");
  std::error_code ignored;
  remove_file(replaced, ignored);
  if (!move_patiently(to, replaced)) {
    error = last_error();
  } else if (!move_patiently(from, to)) {
    error = last_error();
    move_patiently(replaced, to);
  } else {
    error.clear();
    remove_file(replaced, ignored);
  }
}

bool remove_file(const fs::path& path, std::error_code& error) {
  const bool is_folder = has_attribute(path, FILE_ATTRIBUTE_DIRECTORY);
  std::random_device random;
  const fs::path removed = path.parent_path() / fmt::format("{:08x}{:08x}{}", random(), random(), kRemovedEnding);
  const bool is_gone = is_folder ? RemoveDirectoryW(path.c_str()) != 0 : move_patiently(path, removed);
  error = is_gone ? std::error_code() : last_error();
  if (error == std::errc::no_such_file_or_directory) error.clear();
  if (is_gone && !is_folder) delete_once_unused(removed);
  return is_gone;
}

void remove_tree(const fs::path& path, std::error_code& error) {
  if (is_link(path) || !has_attribute(path, FILE_ATTRIBUTE_DIRECTORY)) {
    remove_file(path, error);
    return;
  }
  for (const fs::path& entry : list_folder(path, error)) {
    if (!error) remove_tree(entry, error);
  }
  if (error) return;
  remove_file(path, error);
  if (error == std::errc::directory_not_empty) error.clear();  // It still holds a removed file that is in use.
}

}  // namespace qwick
