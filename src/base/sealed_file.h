#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// Files that only save time, and are of use only under the conditions in which they were made. A checksum of the
// conditions and the contents comes first. Neither function throws.
namespace qwick {

// Nothing if it is missing, damaged or from other conditions.
std::optional<std::string> read_sealed(const std::filesystem::path& path, std::string_view conditions);
void write_sealed(const std::filesystem::path& path, std::string_view conditions, std::string_view contents);

}  // namespace qwick
