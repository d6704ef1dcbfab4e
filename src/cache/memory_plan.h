#pragma once

#include <cstdint>

#include "base/machine.h"
#include "cache/cache_space.h"

namespace qwick {

struct MemoryNeeds {
  std::uint64_t weight_bytes = 0;
  std::uint64_t working_bytes = 0;
  std::uint64_t page_bytes = 0;
  std::uint64_t slot_bytes = 0;
  int model_context = 0;
  int wanted_context = 0;                // 0: as much as fits
  std::uint64_t wanted_cache_bytes = 0;  // at most; 0: enough for one conversation
  bool leave_room = false;               // the budget is whatever was free, and other programs may want some of it
};

struct MemoryPlan {
  int context = 0;
  CacheLimits cache;
};

// Divides one budget among weights, activations and the cache. Throws, with both numbers, if it is too small.
MemoryPlan plan_memory(const MemoryNeeds& needs, const Allowance<std::uint64_t>& budget);

}  // namespace qwick
