#include "base/os/paths.h"

namespace qwick {

std::string utf8_of(const std::filesystem::path& path) { return path.native(); }

std::filesystem::path to_path(std::string_view utf8) { return utf8; }

}  // namespace qwick
