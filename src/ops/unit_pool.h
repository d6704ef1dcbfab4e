#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "base/os/mapping.h"
#include "ops/cache_memory.h"

namespace qwick {

// The host's memory for all of a cache's pages, or for all of its slots. It is sized for the whole budget, and only the
// units that are in use are committed.
class UnitPool {
 public:
  UnitPool() = default;
  UnitPool(int count, size_t unit_bytes);

  // Commits the unit unless that is done, which throws if the machine has no memory left. Any thread may call it.
  std::span<std::byte> use(std::int32_t id) const;
  // Only a unit that is in use may be touched.
  std::byte* address(std::int32_t id) const { return memory_.data() + id * unit_bytes_; }
  void discard(std::int32_t id);

 private:
  Mapping memory_;
  size_t unit_bytes_ = 0;
  mutable std::vector<std::atomic<bool>> is_committed_;
};

struct UnitPools {
  UnitPool pages, slots;

  UnitPool& operator[](CacheUnit unit) { return unit == CacheUnit::kPage ? pages : slots; }
  const UnitPool& operator[](CacheUnit unit) const { return unit == CacheUnit::kPage ? pages : slots; }
};

}  // namespace qwick
