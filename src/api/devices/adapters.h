#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "backends/khronos/device.h"
#include "qwick/types.h"

// The Vulkan and OpenCL devices of this machine. A user names one by its number in its API's list, or by a part of its
// name in any case.
namespace qwick {

inline constexpr std::array<std::string_view, 2> kDeviceApis = {"vulkan", "opencl"};

// Discrete GPUs first, and software last. Throws, with the reason, if there are none.
std::vector<khronos::Adapter> list_devices(std::string_view api);
// Such as "0: Mali-G720 (vulkan, integrated); 1: llvmpipe (vulkan, software)".
std::string describe_devices(std::span<const khronos::Adapter> devices);
// The first if none is wanted. Throws, with the list, if the wanted one is not there.
khronos::Adapter pick_device(std::span<const khronos::Adapter> devices, std::string_view wanted);

// The GPUs of both APIs that may be used unasked, or the wanted device under each. None of them is software.
std::vector<khronos::Adapter> list_candidates(std::string_view wanted);

// In the store, for what is compiled and remembered. Empty if there is no store.
std::filesystem::path devices_folder(const StoreOptions& store);
khronos::KernelCache kernel_cache(const StoreOptions& store);

}  // namespace qwick
