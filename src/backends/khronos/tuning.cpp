#include "backends/khronos/tuning.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/khronos/device.h"
#include "base/error.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick::khronos {
namespace {

constexpr const char* kVariable = "QWICK_KHRONOS_TUNING";

struct Switch {
  std::string_view name;
  int Tuning::* value;
  int least = 0, most = 1;
};

constexpr std::array kSwitches = {Switch{"submission_ms", &Tuning::submission_ms, 1, 60'000},
                                  Switch{"attention_spans", &Tuning::attention_spans, 1, 256},
                                  Switch{"compute_queue", &Tuning::compute_queue},
                                  Switch{"slices", &Tuning::slices, kFewestSlices, 64},
                                  Switch{"split_rounds", &Tuning::split_rounds, 0, 64},
                                  Switch{"staging", &Tuning::staging},
                                  Switch{"fusion", &Tuning::fusion},
                                  Switch{"subgroup_size", &Tuning::subgroup_size, 0, kThreads},
                                  Switch{"integer_dot", &Tuning::integer_dot}};

void change(Tuning& tuning, std::string_view setting) {
  const std::vector<std::string_view> sides = split_at(setting, '=');
  const auto known = std::ranges::find(kSwitches, trim_space(sides[0]), &Switch::name);  // NOLINT(*-qualified-auto)
  if (known == kSwitches.end()) {
    std::string names;
    for (const Switch& each : kSwitches) names += fmt::format("{}{}", names.empty() ? "" : ", ", each.name);
    fail(ErrorKind::kInvalidArgument, "{} has \"{}\", and takes NAME=NUMBER for {}", kVariable, setting, names);
  }
  const std::optional<int> value = sides.size() == 2 ? parse_integer<int>(trim_space(sides[1])) : std::nullopt;
  if (!value || *value < known->least || *value > known->most) {
    fail(ErrorKind::kInvalidArgument, "{} has \"{}\", and {} takes a number from {} to {}", kVariable, setting,
         known->name, known->least, known->most);
  }
  tuning.*known->value = *value;
}

}  // namespace

Tuning choose_tuning(const DeviceFacts& device, std::string_view changes) {
  // 16 lanes hold a whole rotation, and larger subgroups leave each thread fewer registers on Intel's GPUs.
  // No driver has yet run the products in OpenCL's subgroups, so there they wait to be asked for.
  Tuning tuning = {.subgroup_size = device.api == "opencl" ? 0 : 16,
                   .integer_dot = device.integer_dot == IntegerDot::kFast};
  // A small GPU is already full with the fewest groups, and would only pay for adding up more of them.
  if (device.kind == DeviceKind::kDiscrete) {
    tuning.slices = 32;
    tuning.split_rounds = 4;
  }
  for (const std::string_view setting : split_at(changes, ',')) {
    if (!trim_space(setting).empty()) change(tuning, setting);
  }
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
  for (const Switch& each : kSwitches)
    list += fmt::format("{}{}={}", list.empty() ? "" : ",", each.name, tuning.*each.value);
  return list;
}

}  // namespace qwick::khronos
