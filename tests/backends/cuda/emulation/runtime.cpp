#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <new>
#include <optional>

#include "backends/cuda/emulation/device.h"
#include "backends/cuda/emulation/primitives.h"
#include "backends/cuda/open.h"
#include "base/error.h"

// CUDA's runtime, for a GPU that has the least shared memory of any that qwick runs on.

using namespace qwick::cuda;
using emulation::condition;
using emulation::counts;

struct CUgraph_st {
  struct Node {
    Launch launch;
    std::vector<std::byte> arguments;
  };
  std::vector<Node> nodes;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::deque<std::function<void()>> pending;
  size_t done = 0;
  std::optional<CUgraph_st> capture;
  bool is_capture_broken = false;
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  size_t place = 0;  // how much of the stream's work comes before it
};

namespace {

constexpr std::align_val_t kAlignment{256};
constexpr int kBlockSharedBytes = 99 << 10, kUnaskedSharedBytes = 48 << 10, kMostGridY = 65535;

struct Gpus {
  std::recursive_mutex mutex;
  std::map<const void*, size_t, std::greater<>> allocations;
  std::vector<cudaStream_t> streams;
  std::map<const void*, int> shared_bytes;  // that each kernel has asked for
} gpus;
thread_local int current_card = 0;

cudaError_t status_of_context() { return condition.has_faulted ? cudaErrorIllegalAddress : cudaSuccess; }

bool is_allocated(const void* start, size_t bytes) {
  const std::lock_guard lock(gpus.mutex);
  const auto found = gpus.allocations.lower_bound(start);
  return found != gpus.allocations.end() &&
         static_cast<const char*>(start) + bytes <= static_cast<const char*>(found->first) + found->second;
}

void drain(cudaStream_t stream, size_t place = SIZE_MAX) {
  const std::lock_guard lock(gpus.mutex);
  for (; stream->done < place && !stream->pending.empty(); ++stream->done, stream->pending.pop_front()) {
    stream->pending.front()();
  }
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::lock_guard lock(gpus.mutex);
  QWICK_ASSERT(!stream->capture);
  if (!condition.has_faulted) stream->pending.push_back(std::move(work));
  if (condition.is_eager) drain(stream);
  return status_of_context();
}

void run_node(const CUgraph_st::Node& node) {
  const Launch& launch = node.launch;
  const auto& entry = *static_cast<const emulation::Entry*>(launch.entry);
  QWICK_ASSERT(launch.threads > 0 && launch.threads % kWarpThreads == 0 && launch.threads <= entry.most_threads);
  QWICK_ASSERT(launch.shared_bytes <=
               std::clamp(gpus.shared_bytes[launch.entry], kUnaskedSharedBytes, kBlockSharedBytes));
  QWICK_ASSERT(launch.grid.y <= kMostGridY && launch.grid.z > 0);
  if (condition.skips && condition.skips(launch)) return;
  emulation::run_grid(launch, [&] { entry.run(node.arguments.data(), launch.clock_switch); });
}

}  // namespace

int qwick::cuda::driver_version() { return condition.driver_version; }

// NOLINTBEGIN(readability-identifier-naming)

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1 + static_cast<int>(condition.further_cards.size());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int card) {
  *properties = {"emulated GPU", 9, 0, condition.multiprocessors, condition.is_integrated, kBlockSharedBytes};
  return card <= std::ssize(condition.further_cards) ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaSetDevice(int card) {
  current_card = card;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return status_of_context(); }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorIllegalAddress ? "an illegal memory access was encountered" : "an emulated error";
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = current_card == 0 ? condition.free_bytes : condition.further_cards.at(current_card - 1);
  return status_of_context();
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (condition.has_faulted) return status_of_context();
  *memory = std::memset(operator new(bytes, kAlignment), 0xFF, bytes);
  const std::lock_guard lock(gpus.mutex);
  gpus.allocations[*memory] = bytes;
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) { return cudaMalloc(memory, bytes); }

// As CUDA's does, this first waits for all streams.
cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(gpus.mutex);
  for (CUstream_st* stream : gpus.streams) drain(stream);
  gpus.allocations.erase(memory);
  operator delete(memory, kAlignment);
  return status_of_context();
}

cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  if (bytes == 0) return status_of_context();
  QWICK_ASSERT(is_allocated(from, bytes) && "nothing says when pageable memory is read");
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memset(memory, value, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::lock_guard lock(gpus.mutex);
  if (!condition.has_faulted) *stream = gpus.streams.emplace_back(new CUstream_st);
  return status_of_context();
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(gpus.mutex);
  drain(stream);
  std::erase(gpus.streams, stream);
  delete stream;
  return status_of_context();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  QWICK_ASSERT(!stream->capture);
  ++counts.waits;
  drain(stream);
  return status_of_context();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  if (!condition.has_faulted) *event = new CUevent_st;
  return status_of_context();
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return status_of_context();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(gpus.mutex);
  *event = {stream, stream->done + stream->pending.size()};
  return status_of_context();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  drain(event->stream, event->place);
  return status_of_context();
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*entry*/) {
  attributes->ptxVersion = 90;
  return condition.of_loading;
}

cudaError_t cudaFuncSetAttribute(const void* entry, cudaFuncAttribute attribute, int value) {
  const std::lock_guard lock(gpus.mutex);
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) gpus.shared_bytes[entry] = value;
  return status_of_context();
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* entry, void** parameters) {
  const auto* arguments = static_cast<const std::byte*>(parameters[0]);
  CUgraph_st::Node node = {{.entry = entry,
                            .clock_switch = *static_cast<const ClockSwitch*>(parameters[1]),
                            .grid = {config->gridDim.x, config->gridDim.y, config->gridDim.z},
                            .threads = config->blockDim.x,
                            .shared_bytes = config->dynamicSmemBytes},
                           {arguments, arguments + static_cast<const emulation::Entry*>(entry)->argument_bytes}};
  CUstream_st& stream = *config->stream;
  if (stream.capture) {
    const bool is_too_new = config->numAttrs > 0 && condition.driver_version < 12030;
    const cudaError_t status = is_too_new ? cudaErrorStreamCaptureUnsupported : condition.of_capturing;
    stream.is_capture_broken |= status != cudaSuccess;
    stream.capture->nodes.push_back(std::move(node));
    return status;
  }
  if (condition.of_launching != cudaSuccess) return condition.of_launching;
  ++counts.direct_launches;
  return enqueue(&stream, [node = std::move(node)] { run_node(node); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  ++counts.captures;
  stream->is_capture_broken = false;
  if (!condition.has_faulted) stream->capture.emplace();
  return status_of_context();
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::optional<CUgraph_st> captured = std::exchange(stream->capture, std::nullopt);
  *graph = captured && !stream->is_capture_broken ? new CUgraph_st(*captured) : nullptr;
  return *graph != nullptr ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  if (condition.of_instantiating != cudaSuccess) return condition.of_instantiating;
  *executable = new CUgraphExec_st{*graph};
  counts.kernels_in_graphs += static_cast<int>(graph->nodes.size());
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  counts.kernels_in_graphs -= static_cast<int>(executable->nodes.size());
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (condition.of_launching_graphs != cudaSuccess) return condition.of_launching_graphs;
  ++counts.graph_launches;
  return enqueue(stream, [nodes = executable->nodes] {
    for (const CUgraph_st::Node& node : nodes) run_node(node);
  });
}

// NOLINTEND(readability-identifier-naming)
