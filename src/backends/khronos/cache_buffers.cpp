#include "backends/khronos/cache_buffers.h"

#include <algorithm>
#include <numeric>

namespace qwick::khronos {

size_t CacheBuffers::unit_bytes() const { return std::reduce(part_bytes_.begin(), part_bytes_.end()); }

int CacheBuffers::most_units() const {
  return part_bytes_.empty() ? INT32_MAX : static_cast<int>(range_limit(device_) / std::ranges::max(part_bytes_));
}

void CacheBuffers::allocate(int units) {
  buffers_.clear();
  memory_.rewind();
  for (const size_t bytes : part_bytes_) buffers_.push_back(memory_.take(bytes * units));
  units_ = units;
}

void CacheBuffers::copy(int from, int to) const {
  std::vector<Command> copies;
  copies.reserve(buffers_.size());
  for (size_t part = 0; part < buffers_.size(); ++part) {
    copies.push_back({.waits = false, .range_count = 2, .ranges = {part_of(from, part), part_of(to, part)}});
  }
  device_.run({.commands = copies});
}

template <class Transfer, class Byte>
std::vector<Transfer> CacheBuffers::transfers(int unit, size_t offset, std::span<Byte> host) const {
  std::vector<Transfer> list;
  for (size_t part = 0, start = 0; part < buffers_.size(); start += part_bytes_[part++]) {
    const size_t first = std::max(start, offset), end = std::min(start + part_bytes_[part], offset + host.size());
    if (first < end) list.push_back({part_of(unit, part).part(first - start, end - first), &host[first - offset]});
  }
  return list;
}

void CacheBuffers::save(int unit, size_t offset, std::span<std::byte> to) const {
  device_.run({.reads = transfers<Read>(unit, offset, to)});
}

void CacheBuffers::restore(int unit, size_t offset, std::span<const std::byte> from) const {
  device_.run({.writes = transfers<Write>(unit, offset, from)});
}

}  // namespace qwick::khronos
