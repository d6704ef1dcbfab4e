#include "backends/cuda/queue.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cuda/kernels/rows.h"

namespace qwick::cuda {

Buffer::~Buffer() {
  if (memory_ != nullptr) queue_.device().release(memory_, kind_);
}

void Buffer::resize(size_t bytes) {
  Device& device = queue_.device();
  if (memory_ != nullptr) {
    queue_.flush();
    device.wait();
    size_ = 0;
    device.release(std::exchange(memory_, nullptr), kind_);
  }
  memory_ = device.allocate(bytes, kind_);
  size_ = bytes;
  if (kind_ == MemoryKind::kDevice) {
    device.clear(memory_, bytes);
  } else {
    std::fill_n(memory_, bytes, std::byte{});
  }
}

Queue::Queue(int card, const Tuning& tuning) : tuning_(tuning), device_(open_device(card, tuning)) {
  clocks_.get<Nanoseconds>(kClocks);
  for (Buffer& copy : copied_clocks_) copy.get<Nanoseconds>(kClocks);
  held_clocks_.get<Nanoseconds>(kClocks);
}

void Queue::add(const void* entry, const Shape& shape, std::span<const std::byte> arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0) return;
  auto* clocks = clocks_.as<Nanoseconds>();
  const Launch launch = {.entry = entry,
                         .clock_switch = {clocks + std::exchange(running_clock_, next_clock_), clocks + next_clock_},
                         .grid = shape.grid,
                         .threads = shape.threads,
                         .shared_bytes = shape.shared_bytes,
                         .argument_bytes = static_cast<int>(arguments.size())};
  for (const std::span<const std::byte> bytes :
       {std::span<const std::byte>(std::as_bytes(std::span(&launch, 1))), arguments}) {
    recording_.insert(recording_.end(), bytes.begin(), bytes.end());
  }
  // Outside a chain, the GPU is idle when a step begins. So it gets the first kernels at once, and runs them while the
  // host records and starts the rest.
  if (is_in_step_ && steps_under_way_ == 0 && ++kernels_ == tuning_.head_start) flush();
}

void Queue::flush() {
  if (!recording_.empty()) device_->run(recording_, is_likely_again_);
  recording_.clear();
}

// The bytes pass through pinned memory in pieces, so that the GPU fetches one while the host copies the next.
void Queue::upload(void* to, const void* from, size_t bytes) {
  constexpr size_t kStagingBytes = 4 << 20, kPieceBytes = 256 << 10;
  for (size_t done = 0; done < bytes;) {
    const size_t size = std::min(kPieceBytes, bytes - done);
    if (staged_bytes_ + size > kStagingBytes) {
      device_->wait();
      staged_bytes_ = 0;
    }
    std::byte* piece = staging_.get_exactly(kStagingBytes) + staged_bytes_;
    staged_bytes_ += size;
    std::memcpy(piece, static_cast<const std::byte*>(from) + done, size);
    device_->copy(static_cast<std::byte*>(to) + done, piece, size);
    done += size;
  }
}

void Queue::download(void* to, const void* from, size_t bytes) {
  flush();
  device_->copy(to, from, bytes);
  device_->wait();
  staged_bytes_ = 0;
}

void Queue::begin_step(bool extends_chain) {
  is_likely_again_ = false;
  if (extends_chain) {
    device_->mark();
  } else if (steps_under_way_ > 0) {  // A chain has failed, and nobody will collect its steps.
    drain();
  }
  if (!std::exchange(is_in_step_, true)) return;
  // The last step failed, and may have left a clock running.
  recording_.clear();
  held_steps_ = kernels_ = 0;
  upload(clocks_.as<Nanoseconds>(), published_.data(), sizeof(published_));
  device_->wait();
  running_clock_ = kIdle;
}

void Queue::enter(Operation operation) {
  profiler_.enter(operation);
  next_clock_ = static_cast<int>(operation);
}

void Queue::stop_clocks(const Buffer& copy) {
  next_clock_ = kIdle;
  add(close_kernel(), {.threads = kClocks}, CloseArguments{clocks_.as<Nanoseconds>(), copy.as<Nanoseconds>()});
}

void Queue::hold_step() {
  stop_clocks(held_clocks_);
  ++held_steps_;
  is_in_step_ = false;
}

double Queue::finish_step() {
  launch_step(0);
  drain();
  const auto busy = [](const Nanoseconds* clocks) { return std::accumulate(clocks, clocks + kIdle, Nanoseconds{}); };
  const Nanoseconds held =
      std::exchange(held_steps_, 0) > 0 ? busy(held_clocks_.as<Nanoseconds>()) - busy(published_.data()) : 0;
  publish(copied_clocks_[0]);
  return 1e-9 * static_cast<double>(held);
}

void Queue::launch_step(int link) {
  stop_clocks(copied_clocks_[link % 2]);
  flush();
  ++steps_under_way_;
  kernels_ = 0;
  is_in_step_ = is_likely_again_ = false;
}

void Queue::await_step(int link) {
  --steps_under_way_ > 0 ? device_->wait_for_mark() : drain();
  publish(copied_clocks_[link % 2]);
}

void Queue::drain() {
  steps_under_way_ = 0;
  device_->wait();
  staged_bytes_ = 0;
}

void Queue::publish(const Buffer& clocks) {
  const std::lock_guard lock(mutex_);
  profiler_.end_step();
  std::copy_n(clocks.as<Nanoseconds>(), kClocks, published_.begin());
}

std::vector<OperationProfile> Queue::profile() const {
  const std::lock_guard lock(mutex_);
  std::vector<OperationProfile> operations = profiler_.totals();
  for (size_t i = 0; i < operations.size(); ++i) operations[i].seconds = 1e-9 * static_cast<double>(published_[i]);
  return operations;
}

}  // namespace qwick::cuda
