#pragma once

#include "backends/cuda/kernels/product.h"

namespace qwick::cuda {

QWICK_BEGIN_ARGUMENTS
struct SpinArguments {
  float* out;  // a float for each thread of a block
  int rounds;
  int unused;
};
QWICK_END_ARGUMENTS

// Keeps the tensor cores busy as the wide product does, with nothing to load. It needs one stage's input.
Kernel<SpinArguments> spin_kernel();
inline constexpr int kSpinWarps = 4, kSpinWarpMultiplyAdds = 16 * kWideTokens * kStageBlocks * 32;

}  // namespace qwick::cuda
