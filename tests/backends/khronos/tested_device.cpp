#include "backends/khronos/tested_device.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "backends/gpu/open_gpu.h"
#include "backends/khronos/khronos_backend.h"
#include "backends/opencl/adapters.h"
#include "backends/vulkan/adapters.h"
#include "base/machine.h"

namespace qwick::test {
namespace {

// Closes it before the drivers' own globals go.
struct SharedDevice : testing::Environment {
  void TearDown() override { device.reset(); }
  static inline std::shared_ptr<khronos::Device> device;
};

}  // namespace

const testing::Environment* const kSharedDevice = testing::AddGlobalTestEnvironment(new SharedDevice);

std::string tested_api() { return environment("QWICK_TEST_BACKEND").value_or("vulkan"); }

khronos::Adapter tested_adapter(const Symbols& loader) {
  const auto adapters = tested_api() == "vulkan" ? vulkan::list_adapters(loader) : opencl::list_adapters(loader);
  return std::ranges::min(adapters, {}, [](const khronos::Adapter& adapter) { return adapter.facts.kind; });
}

std::shared_ptr<khronos::Device> tested_device() {
  if (!SharedDevice::device) {
    const khronos::Adapter adapter = tested_adapter();
    SharedDevice::device = adapter.open(adapter.facts, {});
  }
  return SharedDevice::device;
}

std::unique_ptr<Backend> open_gpu() { return std::make_unique<khronos::KhronosBackend>(tested_device()); }

}  // namespace qwick::test
