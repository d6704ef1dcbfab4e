#pragma once

#include <string>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"

namespace qwick::test {

// QWICK_TEST_BACKEND, or else "vulkan".
std::string tested_api();
khronos::Adapter tested_adapter(const Symbols& loader = nullptr);
// The one behind open_gpu(), so that all tests share its pipelines.
std::shared_ptr<khronos::Device> tested_device();

}  // namespace qwick::test
