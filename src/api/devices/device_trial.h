#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "backends/khronos/device.h"
#include "base/machine/machine.h"
#include "qwick/types.h"

namespace qwick {

// How `auto` judges a Vulkan or OpenCL device.
struct DeviceTrial {
  // How many times as fast as the CPU it is. Throws if it is unfit.
  std::function<double(const khronos::Adapter&)> run;
  std::filesystem::path folder;  // for the verdicts; may be empty
  std::string conditions;        // all that they depend on, beside the device
};

// Times a turn of chat on a small random model, and has a device that wins pass the self-test.
DeviceTrial trial_against_cpu(const ThreadChoice& threads, const StoreOptions& store);

// The fastest, if it clearly beats the CPU. Each is tried once, and its verdict is remembered.
std::optional<khronos::Adapter> choose_by_trial(std::span<const khronos::Adapter> devices, const DeviceTrial& trial);

// Tries it afresh, and returns the verdict in words.
std::string repeat_trial(const khronos::Adapter& device, const DeviceTrial& trial);

}  // namespace qwick
