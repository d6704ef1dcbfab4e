#include "backends/opencl/adapters.h"
#include "base/error.h"

namespace qwick::opencl {

std::vector<khronos::Adapter> list_adapters(const Symbols& /*loader*/) {
  fail(ErrorKind::kUnsupported, "this build has no OpenCL back end; install opencl-c-headers, and build again");
}

}  // namespace qwick::opencl
