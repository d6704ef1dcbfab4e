#include "qwick/download.h"

#include "base/error.h"
#include "hub/web_file.h"

namespace qwick {

std::string download([[maybe_unused]] const std::string& url, [[maybe_unused]] const DownloadOptions& options) {
#ifdef QWICK_HUB
  return fetch_web_file(url, options);
#else
  fail(ErrorKind::kUnsupported, "this build cannot download; build it with QWICK_HUB on");
#endif
}

}  // namespace qwick
