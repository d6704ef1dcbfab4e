#include "backends/cuda/open.h"
#include "base/error.h"
#include "base/os/drivers.h"

namespace qwick::cuda {

int driver_version() { return 0; }

bool is_installed() { return false; }

int count_cards() { return 0; }

std::unique_ptr<Backend> open_backend(int /*card*/, const Tuning& /*tuning*/) {
  require_system_support(OptionalPart::kCuda);
  fail(ErrorKind::kUnsupported,
       "this build has no CUDA back end; install the CUDA toolkit, 12.3 or later, and run make");
}

}  // namespace qwick::cuda
