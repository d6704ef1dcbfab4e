#include "cache/joined_memory.h"

#include <algorithm>

namespace qwick {

size_t JoinedMemory::total_bytes(CacheUnit unit) const {
  size_t total = 0;
  for (const CacheMemory* part : parts_) total += part->bytes(unit);
  return total;
}

void JoinedMemory::allocate_cache(int pages, int slots) {
  for (CacheMemory* part : parts_) part->allocate_cache(pages, slots);
}

void JoinedMemory::discard(CacheUnit unit, std::int32_t id) {
  for (CacheMemory* part : parts_) {
    if (part->bytes(unit) > 0) part->discard(unit, id);
  }
}

void JoinedMemory::copy(CacheUnit unit, std::int32_t from, std::int32_t to) {
  for (CacheMemory* part : parts_) {
    if (part->bytes(unit) > 0) part->copy(unit, from, to);
  }
}

// Calls `transfer` with each part that the range overlaps, the offset within that part, and its share of the bytes.
template <class Byte, class Transfer>
void JoinedMemory::for_each_piece(CacheUnit unit, size_t offset, std::span<Byte> bytes,
                                  const Transfer& transfer) const {
  for (size_t start = 0; CacheMemory * part : parts_) {
    const size_t first = std::max(start, offset), end = std::min(start + part->bytes(unit), offset + bytes.size());
    if (first < end) transfer(*part, first - start, bytes.subspan(first - offset, end - first));
    start += part->bytes(unit);
  }
}

void JoinedMemory::save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const {
  for_each_piece(unit, offset, to, [&](CacheMemory& part, size_t at, auto piece) { part.save(unit, id, at, piece); });
}

void JoinedMemory::restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) {
  for_each_piece(unit, offset, from,
                 [&](CacheMemory& part, size_t at, auto piece) { part.restore(unit, id, at, piece); });
}

}  // namespace qwick
