#pragma once

#include <vector>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"

namespace qwick::vulkan {

// Throws, with the reason, if there are none. Tests may stand in for the system's loader.
std::vector<khronos::Adapter> list_adapters(const Symbols& loader = nullptr);

// As SPIR-V.
std::span<const EmbeddedFile> embedded_kernels();

}  // namespace qwick::vulkan
