#pragma once

#include <span>

#include "base/embedded_file.h"

namespace qwick::server::page {

// Empty if the page's libraries were missing.
std::span<const EmbeddedFile> embedded_files();

}  // namespace qwick::server::page
