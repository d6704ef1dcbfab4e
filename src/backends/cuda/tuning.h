#pragma once

#include <string_view>

namespace qwick::cuda {

// The choices that only a real card can judge. docs/gpu.md says what each one does.
struct Tuning {
  int graphs = 1;
  int overlap = 1;
  int chain = 1;
  int head_start = 16;  // in kernels
  int carveout = -1;    // in percent
  int warps = 20;       // for each multiprocessor
  int prefetch = 10;    // in KiB, for each warp
  int early_experts = 1;
  int small_attention = 1;
  int wide_warps = 0;
  int stages = 4;
  int half_groups = 1;
};

// Reads a list such as "graphs=0,warps=32". Throws for an unknown name, or a value outside its range.
Tuning parse_tuning(std::string_view list);
// Reads the list in QWICK_CUDA_TUNING.
Tuning tuning_of_environment();

}  // namespace qwick::cuda
