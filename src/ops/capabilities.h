#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>

#include "quant/format.h"

namespace qwick {

// What a back end is and can do, whatever the model. Code that must treat back ends differently asks this, and never
// their names.
struct Capabilities {
  enum class Memory {
    kHost,
    kSharedWithHost,  // as an integrated GPU's is
    kOwn,
  };
  // Says whether the back end ignores a coarse copy of the output head, merely supports it, or runs faster with it.
  enum class CoarseHead { kIgnored, kObeyed, kFaster };

  std::string kernels;  // such as "avx2", or the name of a GPU
  Memory memory = Memory::kHost;
  CoarseHead coarse_head = CoarseHead::kIgnored;
  bool has_8_bit_cache = false;
  bool streams_experts = false;  // whether a GPU takes a mixture whose experts come from an ExpertSource
  bool chains_steps = false;     // See Batch::link.
  bool has_only_linear_formats = false;
  double rounding = 0x1p-11;  // the relative error with which a GPU rounds a product's factors: f16's, or BF16's

  // These two limit a GPU's steps. On the host, the model's shape decides how long a step should be.
  int step_rows = 0;                     // the number of rows that keeps the GPU busy
  double step_multiply_adds = HUGE_VAL;  // the most work in a step, since other streams wait for it

  // On a GPU, rounding depends on how a prompt was cut into steps, and pages and slots take their memory from the
  // start. An NPU counts as a GPU.
  bool is_gpu() const { return memory != Memory::kHost; }
  bool has_own_memory() const { return memory == Memory::kOwn; }
  FormatSet formats() const {
    return has_only_linear_formats ? FormatSet::kLinear : is_gpu() ? FormatSet::kGpu : FormatSet::kAll;
  }
};

// What a model's shapes would take on a back end, apart from the weights and the activations.
struct Footprint {
  size_t page_bytes = 0;
  size_t slot_bytes = 0;
  std::uint64_t scratch_bytes = 0;
  int most_pages = INT32_MAX, most_slots = INT32_MAX;  // limits of the device's buffers, however much memory is free
};

}  // namespace qwick
