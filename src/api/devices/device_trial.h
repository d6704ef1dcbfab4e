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
  // Returns the device's speed as a multiple of the CPU's. Throws if the device is unfit.
  std::function<double(const khronos::Adapter&)> run;
  std::filesystem::path folder;  // for the verdicts; may be empty
  std::string conditions;        // all that the verdicts depend on, other than the device
};

// Makes a trial that times a turn of chat on a small random model. A device that wins must also pass the self-test.
DeviceTrial trial_against_cpu(const ThreadChoice& threads, const StoreOptions& store);

// Returns the fastest device, if it clearly beats the CPU. Each device is tried once, and its verdict is remembered.
std::optional<khronos::Adapter> choose_by_trial(std::span<const khronos::Adapter> devices, const DeviceTrial& trial);

// Runs the device's trial again, ignoring any stored verdict, and returns the new verdict in words.
std::string repeat_trial(const khronos::Adapter& device, const DeviceTrial& trial);

}  // namespace qwick
