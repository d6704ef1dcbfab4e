#include "backends/vulkan/features.h"

#include <algorithm>

namespace qwick::vulkan {
namespace {

// A structure may only be asked for if the device has its extension, so each is asked for by itself.
template <class Structure>
Structure ask_for_properties(const Instance& vk, VkPhysicalDevice physical, Structure wanted) {
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &wanted};
  vk.GetPhysicalDeviceProperties2(physical, &all);
  return wanted;
}

template <class Structure>
Structure ask_for_features(const Instance& vk, VkPhysicalDevice physical, Structure wanted) {
  VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &wanted};
  vk.GetPhysicalDeviceFeatures2(physical, &all);
  return wanted;
}

// The kernels need shuffles, and subgroups that are full and of a known size, which Vulkan 1.1 does not promise.
void find_subgroups(const Instance& vk, VkPhysicalDevice physical, Features& features) {
  const auto basic = ask_for_properties<VkPhysicalDeviceSubgroupProperties>(
      vk, physical, {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES});
  const auto sizes = ask_for_properties<VkPhysicalDeviceSubgroupSizeControlPropertiesEXT>(
      vk, physical, {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT});
  const auto control = ask_for_features<VkPhysicalDeviceSubgroupSizeControlFeaturesEXT>(
      vk, physical, {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT});
  if ((basic.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0 || control.computeFullSubgroups == VK_FALSE) {
    return;
  }
  features.takes_subgroup_size =
      control.subgroupSizeControl == VK_TRUE && (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  std::uint32_t least = basic.subgroupSize, most = basic.subgroupSize;
  if (features.takes_subgroup_size) {
    least = sizes.minSubgroupSize;
    most = sizes.maxSubgroupSize;
    while (least <= most && khronos::kThreads / least > sizes.maxComputeWorkgroupSubgroups) least *= 2;
  }
  if (least > most || most > khronos::kThreads) return;
  features.least_subgroup = static_cast<int>(least);
  features.most_subgroup = static_cast<int>(most);
}

khronos::IntegerDot find_integer_dot(const Instance& vk, VkPhysicalDevice physical) {
  using enum khronos::IntegerDot;
  const auto feature = ask_for_features<VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR>(
      vk, physical, {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR});
  const auto speeds = ask_for_properties<VkPhysicalDeviceShaderIntegerDotProductPropertiesKHR>(
      vk, physical, {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES_KHR});
  if (feature.shaderIntegerDotProduct == VK_FALSE) return kAbsent;
  return speeds.integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE ? kFast : kEmulated;
}

}  // namespace

Features features_of(const Instance& vk, VkPhysicalDevice physical) {
  const auto extensions = enumerate<VkExtensionProperties>([&](std::uint32_t* count, VkExtensionProperties* list) {
    vk.EnumerateDeviceExtensionProperties(physical, nullptr, count, list);
  });
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions,
                               [&](const VkExtensionProperties& each) { return each.extensionName == name; });
  };
  Features features = {.has_memory_budget = has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)};
  if (has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) find_subgroups(vk, physical, features);
  if (has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) features.integer_dot = find_integer_dot(vk, physical);
  return features;
}

}  // namespace qwick::vulkan
