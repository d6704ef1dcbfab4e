#include "backends/khronos/arena.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/os/file.h"

namespace qwick::khronos {

// A range is limited to INT32_MAX bytes, because kernels index with ints.
size_t range_limit(const Device& device) {
  return std::min<std::uint64_t>(device.facts().buffer_bytes, INT32_MAX) / kRangeAlignment * kRangeAlignment;
}

Arena::~Arena() {
  for (const Block& block : blocks_) device_.release(block.buffer);
}

Range Arena::take(size_t bytes) {
  // Drivers allow only some thousands of buffers, and each adds to the cost of a submission. So small ranges share
  // blocks, which grow with the arena. A large one would waste too much of a block.
  constexpr size_t kLeastBlock = 1 << 20, kMostBlock = 64 << 20, kLarge = 4 << 20;
  const size_t limit = range_limit(device_);
  if (bytes > limit) {
    fail(ErrorKind::kOutOfMemory, "{} has buffers of up to {}, and one of {} is needed", describe(device_.facts()),
         format_bytes(limit), format_bytes(bytes));
  }
  bytes = std::max(bytes, sizeof(float));  // nothing empty can be bound
  const size_t room = (bytes + kRangeAlignment - 1) / kRangeAlignment * kRangeAlignment;
  auto block = std::ranges::find_if(blocks_, [&](const Block& each) { return each.size - each.used >= room; });
  if (block == blocks_.end()) {
    const size_t shared = std::min(std::clamp(total_bytes_ / 4, kLeastBlock, kMostBlock), limit);
    const size_t own = sizes_ == Sizes::kVarying ? std::min(std::bit_ceil(room), limit) : room;
    const size_t size = room >= kLarge ? own : std::max(own, shared);
    block = blocks_.insert(block, {device_.allocate(size), size, 0});
    total_bytes_ += size;
  }
  return Range{block->buffer}.part(std::exchange(block->used, block->used + room), bytes);
}

void Arena::rewind() {
  for (Block& block : blocks_) block.used = 0;
}

}  // namespace qwick::khronos
