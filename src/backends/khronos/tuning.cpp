#include "backends/khronos/tuning.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/khronos/device.h"
#include "base/error.h"
#include "base/os/process.h"
#include "base/strings/switches.h"

namespace qwick::khronos {
namespace {

constexpr const char* kVariable = "QWICK_KHRONOS_TUNING";

constexpr std::array<Switch<Tuning>, 10> kSwitches = {{{"submission_ms", &Tuning::submission_ms, 1, 60'000},
                                                       {"attention_spans", &Tuning::attention_spans, 1, 256},
                                                       {"compute_queue", &Tuning::compute_queue},
                                                       {"native_halves", &Tuning::native_halves},
                                                       {"slices", &Tuning::slices, kFewestSlices, 64},
                                                       {"split_rounds", &Tuning::split_rounds, 0, 64},
                                                       {"staging", &Tuning::staging},
                                                       {"fusion", &Tuning::fusion},
                                                       {"subgroup_size", &Tuning::subgroup_size, 0, kThreads},
                                                       {"integer_dot", &Tuning::integer_dot}}};

}  // namespace

Tuning choose_tuning(const DeviceFacts& device, std::string_view changes) {
  // 16 lanes hold a whole rotation, and larger subgroups leave each thread fewer registers on Intel's GPUs.
  // Intel's OpenCL for processors takes many seconds to compile each product with subgroups, so it gets none unasked.
  const bool compiles_slowly = device.api == "opencl" && device.kind == DeviceKind::kSoftware;
  Tuning tuning = {.subgroup_size = compiles_slowly ? 0 : 16, .integer_dot = device.integer_dot == IntegerDot::kFast};
  // A small GPU is already full with the fewest groups, and would only pay for adding up more of them.
  if (device.kind == DeviceKind::kDiscrete) {
    tuning.slices = 32;
    tuning.split_rounds = 4;
  }
  apply_switches<Tuning>(kSwitches, changes, kVariable, tuning);
  if (tuning.subgroup_size > 0) {
    const auto wanted = static_cast<int>(std::bit_floor<unsigned>(tuning.subgroup_size));
    tuning.subgroup_size = std::clamp(wanted, device.least_subgroup, device.most_subgroup);
  }
  if (device.integer_dot == IntegerDot::kAbsent) tuning.integer_dot = 0;
  return tuning;
}

Tuning choose_tuning(const DeviceFacts& device) { return choose_tuning(device, environment(kVariable).value_or("")); }

std::string describe(const Tuning& tuning) {
  std::string list;
  for (const Switch<Tuning>& each : kSwitches)
    list += fmt::format("{}{}={}", list.empty() ? "" : ",", each.name, tuning.*each.value);
  return list;
}

}  // namespace qwick::khronos
