#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// A sealed file is a cache that is valid only under the conditions in which it was made. It begins with a checksum of
// the conditions and the contents. Neither function throws.
namespace qwick {

// Returns nothing if the file is missing, damaged or from other conditions.
std::optional<std::string> read_sealed(const std::filesystem::path& path, std::string_view conditions);
void write_sealed(const std::filesystem::path& path, std::string_view conditions, std::string_view contents);

}  // namespace qwick
