#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "backends/cuda/device.h"
#include "backends/cuda/emulation/include/cuda_runtime_api.h"

namespace qwick::cuda::emulation {

// What tests may change of the GPU.
struct Condition {
  std::uint64_t free_bytes = std::uint64_t{8} << 30;
  std::vector<std::uint64_t> further_cards;  // the free bytes of each
  int multiprocessors = 2;                   // few, so that small tests fill it
  int driver_version = 12080;
  bool is_integrated = false;
  bool is_eager = false;  // Work is then done as early as it may be, and otherwise as late.

  std::function<bool(const Launch&)> skips;
  bool has_faulted = false;  // As after a kernel's illegal address, every call that needs the context fails.
  cudaError_t of_loading = cudaSuccess, of_launching = cudaSuccess;
  cudaError_t of_capturing = cudaSuccess, of_instantiating = cudaSuccess, of_launching_graphs = cudaSuccess;
};
inline Condition condition;

// What the host has asked of the GPUs so far.
struct Counts {
  std::atomic<int> waits;  // for all of a stream's work, which leave the GPU idle
  std::atomic<int> captures, graph_launches, direct_launches;
  std::atomic<int> kernels_in_graphs;  // of the graphs that exist
};
inline Counts counts;

}  // namespace qwick::cuda::emulation
