#include "backends/cuda/open.h"
#include "base/os/drivers.h"

namespace qwick::cuda {

// The runtime's function for this would start the driver, and a broken driver crashes or hangs in starting. The
// driver's own function needs no start.
int driver_version() {
  const Symbols driver = open_library({"libcuda.so.1"});
  if (!driver) return 0;
  int (*const get_version)(int* version) = AnyFunction{driver("cuDriverGetVersion")};
  int version = 0;
  return get_version != nullptr && get_version(&version) == 0 ? version : 0;
}

}  // namespace qwick::cuda
