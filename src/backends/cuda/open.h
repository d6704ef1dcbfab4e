#pragma once

#include <memory>

#include "backends/cuda/tuning.h"
#include "ops/backend.h"

namespace qwick::cuda {

// Returns the version of CUDA that the driver supports, such as 12040, without starting the driver. It is 0 if there is
// no driver, or the build has no such back end.
int driver_version();

// Returns whether the build has the back end and the machine has an NVIDIA GPU with a driver, however old.
bool is_installed();

// Returns how many GPUs CUDA lists, which is 0 if it cannot list them.
int count_cards();

// Opens the back end on one of those. Throws, with the reason, if it is missing or will not do.
std::unique_ptr<Backend> open_backend(int card = 0, const Tuning& tuning = tuning_of_environment());

}  // namespace qwick::cuda
