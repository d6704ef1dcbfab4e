#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>

#include "backends/cuda/kernels/kernel.h"
#include "backends/cuda/tuning.h"

namespace qwick::cuda {

struct DeviceProperties {
  std::string name;
  int capability = 0;  // such as 90
  int multiprocessors = 0;
  int block_shared_bytes = 0;  // the most that one block can have
  bool shares_host_memory = false;
  int card = 0;  // its number in CUDA's list
};

QWICK_BEGIN_ARGUMENTS
struct Grid {
  int x = 1, y = 1, z = 1;
};

// A recording is a run of these, each followed by its kernel's arguments.
struct Launch {
  const void* entry;
  ClockSwitch clock_switch;
  Grid grid;
  int threads, shared_bytes, argument_bytes;
};
QWICK_END_ARGUMENTS

// Calls visit(launch, arguments).
template <class Visit>
void for_each_launch(std::span<const std::byte> recording, const Visit& visit) {
  while (!recording.empty()) {
    Launch launch;
    std::memcpy(&launch, recording.data(), sizeof(launch));
    visit(launch, recording.data() + sizeof(launch));
    recording = recording.subspan(sizeof(launch) + launch.argument_bytes);
  }
}

// The most of the GPU's memory that a device's CUDA graphs take.
inline constexpr int kGraphBytes = 256 << 20;

enum class MemoryKind {
  kDevice,
  kPinned,  // the host's memory, which kernels can reach too
};

// One stream of work on a GPU. It is all that the back end needs of CUDA's runtime. Work is done in order, and is
// complete when wait() returns. Failures throw.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceProperties& properties() const = 0;
  // Returns whether an error has ended this process's use of the GPU. Any thread may call it.
  virtual bool is_lost() const = 0;
  virtual std::uint64_t free_bytes() const = 0;
  virtual std::byte* allocate(size_t bytes, MemoryKind kind) = 0;
  virtual void release(std::byte* memory, MemoryKind kind) noexcept = 0;

  // `from` must be memory of this device, of either kind: CUDA does not say when it reads any other.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void clear(void* memory, size_t bytes) = 0;
  // Launches the recorded kernels. If `is_likely_again` is set and the same recording does recur, it becomes a CUDA
  // graph.
  virtual void run(std::span<const std::byte> recording, bool is_likely_again) = 0;
  virtual void wait() = 0;
  // wait_for_mark() waits only for the work that came before the last call of mark().
  virtual void mark() = 0;
  virtual void wait_for_mark() = 0;
};

std::unique_ptr<Device> open_device(int card, const Tuning& tuning);

}  // namespace qwick::cuda
