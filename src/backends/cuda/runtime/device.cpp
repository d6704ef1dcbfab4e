#include "backends/cuda/device.h"

#include "backends/cuda/kernels/rows.h"
#include "backends/cuda/open.h"
#include "backends/cuda/runtime/launcher.h"
#include "base/error.h"
#include "base/machine/machine.h"
#include "base/os/file.h"

namespace qwick::cuda {
namespace {

DeviceProperties query_properties(int card) {
  const int driver = driver_version();
  if (driver == 0) fail(ErrorKind::kUnsupported, "NVIDIA's driver is not installed");
  if (driver / 1000 < CUDART_VERSION / 1000) {
    fail(ErrorKind::kUnsupported, "NVIDIA's driver is for CUDA {}, and this build needs {}; update the driver",
         driver / 1000, CUDART_VERSION / 1000);
  }
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, card); status != cudaSuccess) {
    cudaGetLastError();
    const bool is_absent = status == cudaErrorNoDevice || status == cudaErrorInvalidDevice;
    fail(is_absent ? ErrorKind::kUnsupported : ErrorKind::kIo, "CUDA could not find a card: {}",
         cudaGetErrorString(status));
  }
  if (properties.major < 8) {
    fail(ErrorKind::kUnsupported, "{} has compute capability {}.{}, and qwick needs 8.0 or later", properties.name,
         properties.major, properties.minor);
  }
  return {.name = properties.name,
          .capability = 10 * properties.major + properties.minor,
          .multiprocessors = properties.multiProcessorCount,
          .block_shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
          .shares_host_memory = properties.integrated != 0,
          .card = card};
}

// A card that the build has no machine code for needs the driver to compile the kernels, which an old one cannot.
void require_kernels(const DeviceProperties& properties) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, close_kernel().entry);
  cudaGetLastError();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    fail(ErrorKind::kUnsupported, "this build has no kernels for {}; {}add {} to QWICK_CUDA_ARCHITECTURES",
         properties.name, status == cudaErrorUnsupportedPtxVersion ? "update the driver, or " : "",
         properties.capability);
  }
}

class RuntimeDevice final : public Device {
 public:
  RuntimeDevice(int card, const Tuning& tuning)
      : properties_(query_properties(card)), stream_(card), launcher_(stream_, properties_, tuning) {
    require_kernels(properties_);
  }

  const DeviceProperties& properties() const override { return properties_; }
  bool is_lost() const override { return stream_.is_lost(); }

  std::uint64_t free_bytes() const override {
    // For shared memory CUDA counts the page cache as used, the model's own file included, and knows no cgroup.
    if (properties_.shares_host_memory) return available_memory().value;
    stream_.select();
    size_t free = 0, total = 0;
    stream_.check(cudaMemGetInfo(&free, &total), "tell how much memory is free");
    return free;
  }

  std::byte* allocate(size_t bytes, MemoryKind kind) override {
    stream_.select();
    void* memory = nullptr;
    const cudaError_t status =
        kind == MemoryKind::kDevice ? cudaMalloc(&memory, bytes) : cudaMallocHost(&memory, bytes);
    if (status != cudaSuccess) stream_.check(status, fmt::format("allocate {}", format_bytes(bytes)));
    return static_cast<std::byte*>(memory);
  }
  void release(std::byte* memory, MemoryKind kind) noexcept override {
    kind == MemoryKind::kDevice ? cudaFree(memory) : cudaFreeHost(memory);
  }

  void copy(void* to, const void* from, size_t bytes) override {
    stream_.select();
    stream_.check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.handle()), "copy memory");
  }
  void clear(void* memory, size_t bytes) override {
    stream_.select();
    stream_.check(cudaMemsetAsync(memory, 0, bytes, stream_.handle()), "clear memory");
  }
  void run(std::span<const std::byte> recording, bool is_likely_again) override {
    stream_.select();
    launcher_.run(recording, is_likely_again);
  }
  void wait() override {
    stream_.select();
    stream_.wait();
  }
  void mark() override {
    stream_.select();
    stream_.mark();
  }
  void wait_for_mark() override {
    stream_.select();
    stream_.wait_for_mark();
  }

 private:
  DeviceProperties properties_;
  Stream stream_;
  Launcher launcher_;
};

}  // namespace

bool is_installed() {
  int count = 0;
  return driver_version() > 0 && cudaGetDeviceCount(&count) != cudaErrorNoDevice;
}

int count_cards() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

std::unique_ptr<Device> open_device(int card, const Tuning& tuning) {
  return std::make_unique<RuntimeDevice>(card, tuning);
}

}  // namespace qwick::cuda
