#pragma once

#include <string_view>

namespace qwick::khronos {

struct DeviceFacts;

// The choices that only a real GPU can judge. docs/vulkan-opencl.md describes them, under the same names.
struct Tuning {
  int submission_ms = 250;
  int attention_spans = 64;
  int compute_queue = 1;

  double submission_seconds() const { return submission_ms / 1000.0; }
};

// Returns the defaults for the device, changed by a list such as "subgroups=0,slices=64". Throws if the list is wrong.
Tuning choose_tuning(const DeviceFacts& device, std::string_view changes);
// The same, with the list in QWICK_KHRONOS_TUNING.
Tuning choose_tuning(const DeviceFacts& device);

}  // namespace qwick::khronos
