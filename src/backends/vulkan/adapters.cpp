#include "backends/vulkan/adapters.h"

#include <algorithm>

#include "backends/vulkan/features.h"
#include "base/checksum.h"
#include "base/error.h"

namespace qwick::vulkan {
namespace {

using khronos::DeviceKind;

khronos::DeviceFacts facts_of(const Instance& vk, VkPhysicalDevice physical) {
  VkPhysicalDeviceMaintenance3Properties more = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &more};
  vk.GetPhysicalDeviceProperties2(physical, &all);
  const VkPhysicalDeviceProperties& device = all.properties;
  const VkPhysicalDeviceLimits& limits = device.limits;
  const auto capped = [](std::uint32_t limit) { return static_cast<int>(std::min<std::uint32_t>(limit, INT32_MAX)); };
  const Features features = features_of(vk, physical);
  khronos::DeviceFacts facts = {
      .api = "vulkan",
      .name = device.deviceName,
      .versions = fmt::format("{:x} {:x} {}", device.driverVersion,
                              checksum(std::as_bytes(std::span(device.pipelineCacheUUID))),
                              khronos::version_of(embedded_kernels())),
      .kind = device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU            ? DeviceKind::kSoftware
              : device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? DeviceKind::kDiscrete
                                                                          : DeviceKind::kIntegrated,
      .buffer_bytes = std::min<std::uint64_t>(limits.maxStorageBufferRange, more.maxMemoryAllocationSize),
      .bindings = capped(limits.maxPerStageDescriptorStorageBuffers),
      .group_threads = capped(std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])),
      .shared_bytes = capped(limits.maxComputeSharedMemorySize),
      .grid_side = capped(std::ranges::min(limits.maxComputeWorkGroupCount)),
      .least_subgroup = features.least_subgroup,
      .most_subgroup = features.most_subgroup,
      .integer_dot = features.integer_dot};
  facts.tuning = choose_tuning(facts);
  return facts;
}

}  // namespace

std::string name_of(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "VK_ERROR_OUT_OF_HOST_MEMORY";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "VK_ERROR_OUT_OF_DEVICE_MEMORY";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "VK_ERROR_INITIALIZATION_FAILED";
    case VK_ERROR_DEVICE_LOST:
      return "VK_ERROR_DEVICE_LOST";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "VK_ERROR_INCOMPATIBLE_DRIVER";
    default:
      return fmt::format("VkResult {}", static_cast<int>(result));
  }
}

Instance::Instance(const Symbols& loader) {
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader ? loader("vkGetInstanceProcAddr") : nullptr);
  if (find == nullptr)
    fail(ErrorKind::kUnsupported, "{} is missing; {}", vulkan_loader().names[0], vulkan_loader().advice);
  if (find(nullptr, "vkEnumerateInstanceVersion") == nullptr) {
    fail(ErrorKind::kUnsupported, "{} is for Vulkan 1.0, and qwick needs 1.1", vulkan_loader().names[0]);
  }
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "qwick", .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const VkResult result =
      reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(&info, nullptr, &handle);
  if (result != VK_SUCCESS)
    fail(ErrorKind::kUnsupported, "Vulkan cannot start ({}); {}", name_of(result), vulkan_loader().advice);
#define QWICK_LOAD(name) name = reinterpret_cast<PFN_vk##name>(find(handle, "vk" #name));
  QWICK_VULKAN_FUNCTIONS(QWICK_LOAD)
#undef QWICK_LOAD
}

std::vector<khronos::Adapter> list_adapters(const Symbols& loader) {
  const auto vk = std::make_shared<const Instance>(loader ? loader : open_library(vulkan_loader().names));
  std::vector<khronos::Adapter> adapters;
  for (VkPhysicalDevice physical : enumerate<VkPhysicalDevice>([&](std::uint32_t* count, VkPhysicalDevice* list) {
         vk->EnumeratePhysicalDevices(vk->handle, count, list);
       })) {
    VkPhysicalDeviceProperties properties;
    vk->GetPhysicalDeviceProperties(physical, &properties);
    if (properties.apiVersion < VK_API_VERSION_1_1) continue;
    adapters.push_back({facts_of(*vk, physical), std::bind_front(open_device, vk, physical)});
  }
  if (adapters.empty()) fail(ErrorKind::kUnsupported, "no device has Vulkan 1.1 or later; {}", vulkan_loader().advice);
  return adapters;
}

}  // namespace qwick::vulkan
