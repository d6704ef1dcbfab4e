#pragma once

#include <memory>

#include "backends/khronos/device.h"
#include "ops/backend.h"

namespace qwick::khronos {

// Throws, with the reason, if the device will not do.
std::unique_ptr<Backend> open_backend(const Adapter& adapter, const KernelCache& cache);

}  // namespace qwick::khronos
