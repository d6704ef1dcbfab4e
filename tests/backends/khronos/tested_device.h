#pragma once

#include <string>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"
#include "ops/backend.h"

namespace qwick::test {

// Rounding to steps of 1 / 32,639 of a block's largest input, which is up to twice the typical one in these tests, has
// a standard deviation of 1.8e-5. The worst of some thousands of results lies about five of those out.
inline constexpr double kIntegerInputError = 5 * 1.8e-5;

// QWICK_TEST_BACKEND, or else "vulkan".
std::string tested_api();
khronos::Adapter tested_adapter(const Symbols& loader = nullptr);
// The one behind open_gpu(), so that all tests share its pipelines.
std::shared_ptr<khronos::Device> tested_device();
// These use that device, with changes to its tuning and a pace of their own.
std::shared_ptr<khronos::Device> tuned_device(std::string_view changes);
std::unique_ptr<Backend> open_tuned(std::string_view changes);

}  // namespace qwick::test
