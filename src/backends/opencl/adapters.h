#pragma once

#include <vector>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"

namespace qwick::opencl {

// Throws, with the reason, if there are none. Tests may stand in for the system's loader.
std::vector<khronos::Adapter> list_adapters(const Symbols& loader = nullptr);

// As source.
std::span<const EmbeddedFile> embedded_kernels();

}  // namespace qwick::opencl
