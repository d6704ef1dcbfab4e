#pragma once

#include <string>

#include "qwick/error.h"
#include "qwick/export.h"
#include "qwick/types.h"

namespace qwick {

// The body of an http or https URL, such as a picture's, after at most five redirects.
QWICK_API std::string download(const std::string& url, const DownloadOptions& options = {});

}  // namespace qwick
