#pragma once

#include <string>

#include "qwick/types.h"

namespace qwick {

// For a URL that anyone may have chosen.
std::string fetch_web_file(std::string url, const DownloadOptions& options);

}  // namespace qwick
