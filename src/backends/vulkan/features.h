#pragma once

#include "backends/vulkan/instance.h"

namespace qwick::vulkan {

// What a device has beyond Vulkan 1.1, of the things that the kernels can use.
struct Features {
  bool has_memory_budget = false;
  int least_subgroup = 0, most_subgroup = 0;
  bool takes_subgroup_size = false;  // If not, its subgroups have just the one size.
  khronos::IntegerDot integer_dot = khronos::IntegerDot::kAbsent;
};

Features features_of(const Instance& vk, VkPhysicalDevice physical);

}  // namespace qwick::vulkan
