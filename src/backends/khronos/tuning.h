#pragma once

#include <string>
#include <string_view>

namespace qwick::khronos {

struct DeviceFacts;

// The choices that only a real GPU can judge. docs/vulkan-opencl.md describes them, under the same names.
struct Tuning {
  int submission_ms = 250;
  int attention_spans = 64;
  int compute_queue = 1;
  int native_halves = 1;
  int slices = 16;
  int split_rounds = 0;
  int staging = 0;
  int fusion = 1;
  int subgroup_size = 0;
  int integer_dot = 0;

  double submission_seconds() const { return submission_ms / 1000.0; }
};

// Returns the defaults for the device, changed by a list such as "fusion=0,slices=64". Throws if the list is wrong.
// A setting that the device cannot follow becomes the nearest that it can.
Tuning choose_tuning(const DeviceFacts& device, std::string_view changes);
// The same, with the list in QWICK_KHRONOS_TUNING.
Tuning choose_tuning(const DeviceFacts& device);

// Returns every setting, as a list of that kind.
std::string describe(const Tuning& tuning);

}  // namespace qwick::khronos
