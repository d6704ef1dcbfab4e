#include "backends/cuda/runtime/launcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cuda/open.h"
#include "base/fmt.h"
#include "base/log.h"

namespace qwick::cuda {
namespace {

// Before CUDA 12.3, a driver cannot capture kernels that overlap.
constexpr int kFirstWithOverlapInGraphs = 12030;
// Before CUDA 12.4, each kernel in a graph takes 64 KiB of the GPU's memory. The later figure is an allowance.
int graph_bytes_of_a_kernel() { return driver_version() < 12040 ? 64 << 10 : 4 << 10; }

}  // namespace

Launcher::Launcher(const Stream& stream, const DeviceProperties& properties, const Tuning& tuning)
    : stream_(stream),
      tuning_(tuning),
      block_shared_bytes_(properties.block_shared_bytes),
      graphs_may_overlap_(tuning.overlap != 0 && driver_version() >= kFirstWithOverlapInGraphs),
      room_(kGraphBytes / graph_bytes_of_a_kernel()) {}

void Launcher::run(std::span<const std::byte> recording, bool is_likely_again) {
  if (is_likely_again && tuning_.graphs != 0) {
    const auto seen = std::ranges::find_if(seen_, [&](const Seen& each) {
      return each.recording.size() == recording.size() &&
             std::memcmp(each.recording.data(), recording.data(), recording.size()) == 0;
    });
    if (seen == seen_.end()) {
      remember(recording);
    } else {
      seen_.splice(seen_.begin(), seen_, seen);
      if (!std::exchange(seen->was_captured, true)) seen->graph = capture(recording);
      // A graph takes its memory at its first launch, so that can fail too.
      if (seen->graph && is_done(cudaGraphLaunch(seen->graph.get(), stream_.handle()))) return;
      seen->graph.reset();
    }
  }
  for_each_launch(recording, [&](const Launch& launch, const std::byte* /*arguments*/) { prepare(launch.entry); });
  stream_.check(launch_all(recording, tuning_.overlap != 0), "start a kernel");
}

// A step can do without its graph, so such a failure is only logged. If the GPU is lost, the next call says so.
bool Launcher::is_done(cudaError_t status) {
  if (status == cudaSuccess) return true;
  cudaGetLastError();
  const std::string message =
      fmt::format("a step runs more slowly, without a CUDA graph: {}", cudaGetErrorString(status));
  std::exchange(has_lacked_graph_, true) ? log_detail(message) : log_notice(message);
  return false;
}

void Launcher::remember(std::span<const std::byte> recording) {
  constexpr size_t kMostRecordings = 512;  // They are searched one by one.
  Seen& seen = seen_.emplace_front(Seen{{recording.begin(), recording.end()}});
  for_each_launch(recording, [&](const Launch& /*launch*/, const std::byte* /*arguments*/) { ++seen.kernels; });
  room_ -= seen.kernels;
  while (room_ < 0 || seen_.size() > kMostRecordings) {
    room_ += seen_.back().kernels;
    seen_.pop_back();
  }
}

// Sets a kernel up on its first use, and notes whether it was compiled to wait for the one before it by itself.
void Launcher::prepare(const void* entry) {
  if (waits_by_itself_.contains(entry)) return;
  cudaFuncAttributes attributes{};
  stream_.check(cudaFuncGetAttributes(&attributes, entry), "load a kernel");
  stream_.check(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, block_shared_bytes_),
                "give a kernel shared memory");
  stream_.check(cudaFuncSetAttribute(entry, cudaFuncAttributePreferredSharedMemoryCarveout, tuning_.carveout),
                "set a kernel's carve-out");
  waits_by_itself_[entry] = attributes.ptxVersion >= 90;
}

// Returns the first failure. It does not throw, since a capture must always be ended.
cudaError_t Launcher::launch_all(std::span<const std::byte> recording, bool may_overlap) {
  cudaError_t status = cudaSuccess;
  bool is_first = true;  // The first kernel's inputs may come from a copy, which it must not overtake.
  for_each_launch(recording, [&](Launch launch, const std::byte* arguments) {
    if (status != cudaSuccess) return;
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(launch.grid.x, launch.grid.y, launch.grid.z);
    config.blockDim = dim3(launch.threads);
    config.dynamicSmemBytes = launch.shared_bytes;
    config.stream = stream_.handle();
    config.attrs = &overlap;
    config.numAttrs = !std::exchange(is_first, false) && may_overlap && waits_by_itself_[launch.entry] ? 1 : 0;
    std::array<void*, 2> parameters = {const_cast<std::byte*>(arguments), &launch.clock_switch};
    status = cudaLaunchKernelExC(&config, launch.entry, parameters.data());
  });
  return status;
}

// Returns null if the driver cannot make the graph. The kernels can still be started one by one.
Launcher::Graph Launcher::capture(std::span<const std::byte> recording) {
  cudaGraph_t captured = nullptr;
  cudaGraphExec_t graph = nullptr;
  cudaError_t status = cudaStreamBeginCapture(stream_.handle(), cudaStreamCaptureModeRelaxed);
  if (status == cudaSuccess) {
    status = launch_all(recording, graphs_may_overlap_);
    const cudaError_t ending = cudaStreamEndCapture(stream_.handle(), &captured);
    if (status == cudaSuccess) status = ending;
  }
  if (status == cudaSuccess) status = cudaGraphInstantiate(&graph, captured, 0);
  if (captured != nullptr) cudaGraphDestroy(captured);
  return Graph(is_done(status) ? graph : nullptr);
}

}  // namespace qwick::cuda
