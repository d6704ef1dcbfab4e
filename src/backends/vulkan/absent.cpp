#include "backends/vulkan/adapters.h"
#include "base/error.h"

namespace qwick::vulkan {

std::vector<khronos::Adapter> list_adapters(const Symbols& /*loader*/) {
  fail(ErrorKind::kUnsupported,
       "this build has no Vulkan back end; install libvulkan-dev and glslang-tools, and build again");
}

}  // namespace qwick::vulkan
