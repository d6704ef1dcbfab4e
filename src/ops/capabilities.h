#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>

namespace qwick {

// What a back end is and can do, whatever the model. Code that must treat back ends differently asks this, and never
// their names.
struct Capabilities {
  enum class Memory {
    kHost,
    kSharedWithHost,  // as an integrated GPU's is
    kOwn,
  };
  // What it does with a coarse copy of the output head.
  enum class CoarseHead { kIgnored, kObeyed, kFaster };

  std::string kernels;  // such as "avx2", or the name of a GPU
  Memory memory = Memory::kHost;
  CoarseHead coarse_head = CoarseHead::kIgnored;
  bool has_8_bit_cache = false;

  // These two limit a GPU's steps. On the host, the model's shape decides how long a step should be.
  int step_rows = 0;                     // that keep it busy
  double step_multiply_adds = HUGE_VAL;  // that it can do before its driver suspects a hang

  // A GPU's bits depend on how a prompt was cut into steps, and its pages and slots take their memory from the start.
  bool is_gpu() const { return memory != Memory::kHost; }
  bool has_own_memory() const { return memory == Memory::kOwn; }
};

// What a model's shapes would take on a back end, apart from the weights and the activations.
struct Footprint {
  size_t page_bytes = 0;
  size_t slot_bytes = 0;
  std::uint64_t scratch_bytes = 0;
  int most_pages = INT32_MAX, most_slots = INT32_MAX;  // that its buffers can hold, however much memory is free
};

}  // namespace qwick
