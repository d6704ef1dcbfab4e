#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/file.h"
#include "base/os/folders.h"

namespace qwick {

inline constexpr std::string_view kDownloadAgain = "download the model again";

// Returns the sorted names of what a folder holds.
std::vector<std::string> names_in_folder(const std::filesystem::path& folder);

bool starts_with(const File& file, std::string_view prefix);

// Opens a large file of a model, and explains what went wrong if a clone without Git LFS left a pointer in its place.
File open_large_file(const std::filesystem::path& path);

}  // namespace qwick
