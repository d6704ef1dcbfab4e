#pragma once

#include <span>

#include "base/embedded_file.h"

namespace qwick::server::page {

// Returns the chat page's files. There are none if the page's libraries were missing at build time.
std::span<const EmbeddedFile> embedded_files();

}  // namespace qwick::server::page
