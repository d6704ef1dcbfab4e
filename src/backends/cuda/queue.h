#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "backends/cuda/device.h"
#include "ops/profiler.h"

namespace qwick::cuda {

class Queue;

// Memory that grows to the largest size asked for. Growing loses the contents and leaves zeros.
class Buffer {
 public:
  explicit Buffer(Queue& queue, MemoryKind kind = MemoryKind::kDevice) : queue_(queue), kind_(kind) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  template <class T>
  T* get(size_t count) {
    // It grows with a quarter to spare, so that a size which creeps up does not move the memory each time.
    if (count * sizeof(T) > size_) resize(count * sizeof(T) + (size_ > 0 ? count * sizeof(T) / 4 : 0));
    return as<T>();
  }
  // As get(), for memory that is too large to have some to spare.
  std::byte* get_exactly(size_t bytes) {
    if (bytes > size_) resize(bytes);
    return memory_;
  }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(memory_);
  }

 private:
  void resize(size_t bytes);

  Queue& queue_;
  MemoryKind kind_;
  std::byte* memory_ = nullptr;
  size_t size_ = 0;
};

// Records a step's kernels, so that the device gets many at once, and has them time their operations.
class Queue {
 public:
  Queue(int card, const Tuning& tuning);

  Device& device() const { return *device_; }
  const DeviceProperties& properties() const { return device_->properties(); }
  const Tuning& tuning() const { return tuning_; }

  struct Shape {
    Grid grid;
    int threads;
    int shared_bytes = 0;
  };
  template <class Arguments>
  void add(Kernel<Arguments> kernel, const Shape& shape, const Arguments& arguments) {
    add(kernel.entry, shape, std::as_bytes(std::span(&arguments, 1)));
  }
  // Starts what has been recorded, so that a copy can follow it.
  void flush();
  // Copies from any memory of the host, which has been read by the time this returns. It does not flush.
  void upload(void* to, const void* from, size_t bytes);
  // Copies to any memory of the host, after all that has been recorded, and waits.
  void download(void* to, const void* from, size_t bytes);

  // A step that extends a chain is recorded while the one before it is still under way.
  void begin_step(bool extends_chain = false);
  // Says that later steps will probably record the same kernels as this one, which can then run as CUDA graphs.
  void expect_repeats() { is_likely_again_ = true; }
  // The kernels that follow count as this operation.
  void enter(Operation operation);
  Work& work() { return profiler_.work(); }
  // Holds this step back, so that it runs together with the next one.
  void hold_step();
  int held_steps() const { return held_steps_; }
  // Returns the seconds that the held steps took.
  double finish_step();
  // These two take the place of finish_step() in a chain. Steps must be awaited in order.
  void launch_step(int link);
  void await_step(int link);

  // Returns the profile as of the last complete step. In a chain, its work includes the next step's. Any thread may
  // call this.
  std::vector<OperationProfile> profile() const;

 private:
  static constexpr int kClocks = kWarpThreads, kIdle = kClocks - 1;

  void add(const void* entry, const Shape& shape, std::span<const std::byte> arguments);
  void stop_clocks(const Buffer& copy);
  void drain();
  void publish(const Buffer& clocks);

  Tuning tuning_;
  std::unique_ptr<Device> device_;
  std::vector<std::byte> recording_;
  Buffer clocks_{*this}, held_clocks_{*this, MemoryKind::kPinned};
  // The steps of a chain take turns, since the host reads one step's copy while the next step runs.
  std::array<Buffer, 2> copied_clocks_{Buffer(*this, MemoryKind::kPinned), Buffer(*this, MemoryKind::kPinned)};
  Buffer staging_{*this, MemoryKind::kPinned};
  size_t staged_bytes_ = 0;  // which copies may still be reading
  int kernels_ = 0;          // of this step and the held ones
  int running_clock_ = kIdle, next_clock_ = kIdle;
  int held_steps_ = 0, steps_under_way_ = 0;
  bool is_in_step_ = false, is_likely_again_ = false;
  Profiler profiler_;  // only counts the work, since its own times would be the host's
  mutable std::mutex mutex_;
  std::array<Nanoseconds, kClocks> published_{};
};

}  // namespace qwick::cuda
