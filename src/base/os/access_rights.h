#pragma once

#include <filesystem>

namespace qwick {

// Lets the same users use one file as may use another. It does nothing on a file system that has no such rights.
void copy_access_rights(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace qwick
