#pragma once

#include <vector>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"

namespace qwick::vulkan {

// Lists the Vulkan devices, or throws with the reason if there are none. Tests may pass a `loader` to replace the
// system's.
std::vector<khronos::Adapter> list_adapters(const Symbols& loader = nullptr);

// Returns the kernels as SPIR-V.
std::span<const EmbeddedFile> embedded_kernels();

}  // namespace qwick::vulkan
