#pragma once

#include <cstdint>

#include "base/machine.h"

namespace qwick {

struct MemoryNeeds {
  std::uint64_t weight_bytes = 0;
  std::uint64_t working_bytes = 0;
  std::uint64_t page_bytes = 0;
  std::uint64_t slot_bytes = 0;
  int model_context = 0;
  int wanted_context = 0;  // 0: as much as fits
};

struct MemoryPlan {
  int context = 0;
  int pages = 0;
  int slots = 0;
};

// Divides one budget among weights, activations, recurrent state and pages. Throws, with both numbers, if it is too
// small.
MemoryPlan plan_memory(const MemoryNeeds& needs, const Allowance<std::uint64_t>& budget);

}  // namespace qwick
