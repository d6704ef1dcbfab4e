#include "backends/cuda/kernels/ceilings.h"

#include <algorithm>
#include <chrono>

#include "backends/cuda/cuda_backend.h"

namespace qwick::cuda {
namespace {

template <class Start>
std::uint64_t best_rate(Device& device, std::uint64_t amount, const Start& start) {
  constexpr int kTries = 8;
  double best = 0;
  for (int i = 0; i < kTries; ++i) {
    device.wait();
    const auto begin = std::chrono::steady_clock::now();
    start();
    device.wait();
    best = std::max(best, amount / std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count());
  }
  return static_cast<std::uint64_t>(best);
}

}  // namespace

// The measurement runs on a stream of its own, since any thread may ask for it.
Work CudaBackend::measure_ceilings() const {
  constexpr int kCopies = 8, kRounds = 4096;
  Queue queue(queue_.properties().card, queue_.tuning());
  Device& device = queue.device();
  const size_t half = std::min<size_t>(device.free_bytes() / 4, size_t{1} << 30);
  Buffer buffer(queue);
  auto* memory = buffer.get<std::byte>(2 * half);
  const int blocks = 4 * queue.properties().multiprocessors;
  const auto copy = [&] {
    for (int i = 0; i < kCopies; ++i) device.copy(memory, memory + half, half);
  };
  const auto spin = [&] {
    queue.add(spin_kernel(), {{blocks}, kSpinWarps * kWarpThreads, kStageInputBytes},
              SpinArguments{buffer.as<float>(), kRounds});
    queue.flush();
  };
  return {.bytes = best_rate(device, 2 * half * kCopies, copy),
          .float_multiply_adds =
              best_rate(device, std::uint64_t{kSpinWarpMultiplyAdds} * kRounds * kSpinWarps * blocks, spin)};
}

}  // namespace qwick::cuda
