#pragma once

#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "backends/cuda/device.h"
#include "backends/cuda/runtime/stream.h"

namespace qwick::cuda {

// Starts recorded kernels, one by one or as a CUDA graph.
class Launcher {
 public:
  Launcher(const Stream& stream, const DeviceProperties& properties, const Tuning& tuning);

  // As Device::run().
  void run(std::span<const std::byte> recording, bool is_likely_again);

 private:
  struct DestroyGraph {
    void operator()(cudaGraphExec_t graph) const { cudaGraphExecDestroy(graph); }
  };
  using Graph = std::unique_ptr<CUgraphExec_st, DestroyGraph>;
  struct Seen {
    std::vector<std::byte> recording;
    int kernels = 0;
    bool was_captured = false;  // If there is still no graph, the driver refused, and is not asked again.
    Graph graph;
  };

  bool is_done(cudaError_t status);
  void remember(std::span<const std::byte> recording);
  void prepare(const void* entry);
  cudaError_t launch_all(std::span<const std::byte> recording, bool may_overlap);
  Graph capture(std::span<const std::byte> recording);

  const Stream& stream_;
  Tuning tuning_;
  int block_shared_bytes_;
  bool graphs_may_overlap_;
  bool has_lacked_graph_ = false;
  int room_;  // for how many more kernels there is memory in graphs
  std::unordered_map<const void*, bool> waits_by_itself_;
  std::list<Seen> seen_;  // the last used first
};

}  // namespace qwick::cuda
