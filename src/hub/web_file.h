#pragma once

#include <string>

#include "qwick/types.h"

namespace qwick {

// Downloads a file from an untrusted URL, within the limits that the options set.
std::string fetch_web_file(std::string url, const DownloadOptions& options);

}  // namespace qwick
