#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/batch.h"

namespace qwick {

enum class CacheUnit { kPage, kSlot };

// The pages and slots of a back end: all that the cache needs of it.
class CacheMemory {
 public:
  virtual ~CacheMemory() = default;

  virtual size_t page_bytes() const = 0;
  virtual size_t slot_bytes() const = 0;  // 0 if the model has no recurrent state
  size_t bytes(CacheUnit unit) const { return unit == CacheUnit::kPage ? page_bytes() : slot_bytes(); }

  // On the host, a page or slot takes up memory only from its first use until it is discarded.
  virtual void allocate_cache(int pages, int slots) = 0;
  virtual void discard(CacheUnit unit, std::int32_t id) = 0;
  virtual void copy(CacheUnit unit, std::int32_t from, std::int32_t to) = 0;

  // These copy part of a page or slot to and from the host. Only the same kind of back end can read the saved bytes.
  virtual void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const = 0;
  virtual void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) = 0;
};

}  // namespace qwick
