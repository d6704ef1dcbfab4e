#pragma once

#include <vector>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"

namespace qwick::opencl {

// Lists the OpenCL devices, or throws with the reason if there are none. Tests may pass a `loader` to replace the
// system's.
std::vector<khronos::Adapter> list_adapters(const Symbols& loader = nullptr);

// Returns the kernels as OpenCL C source.
std::span<const EmbeddedFile> embedded_kernels();

}  // namespace qwick::opencl
