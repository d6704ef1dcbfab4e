#pragma once

#include <cerrno>
#include <system_error>

#include "base/os/file.h"

namespace qwick {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

inline int descriptor_of(const File& file) { return static_cast<int>(file.handle()); }

}  // namespace qwick
