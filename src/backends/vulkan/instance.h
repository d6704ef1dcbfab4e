#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string>
#include <vector>

#include "backends/khronos/device.h"
#include "base/os/drivers.h"

// clang-format off
#define QWICK_VULKAN_FUNCTIONS(F)                                                                                     \
  F(AllocateCommandBuffers) F(AllocateDescriptorSets) F(AllocateMemory) F(BeginCommandBuffer) F(BindBufferMemory)     \
  F(CmdBindDescriptorSets) F(CmdBindPipeline) F(CmdCopyBuffer) F(CmdDispatch) F(CmdPipelineBarrier)                   \
  F(CmdPushConstants) F(CreateBuffer) F(CreateCommandPool) F(CreateComputePipelines) F(CreateDescriptorPool)          \
  F(CreateDescriptorSetLayout) F(CreateDevice) F(CreateFence) F(CreatePipelineCache) F(CreatePipelineLayout)          \
  F(CreateShaderModule) F(DestroyBuffer) F(DestroyCommandPool) F(DestroyDescriptorPool) F(DestroyDescriptorSetLayout) \
  F(DestroyDevice) F(DestroyFence) F(DestroyInstance) F(DestroyPipeline) F(DestroyPipelineCache)                      \
  F(DestroyPipelineLayout) F(DestroyShaderModule) F(EndCommandBuffer) F(EnumerateDeviceExtensionProperties)           \
  F(EnumeratePhysicalDevices) F(FreeMemory) F(GetBufferMemoryRequirements) F(GetDeviceQueue)                          \
  F(GetPhysicalDeviceMemoryProperties) F(GetPhysicalDeviceMemoryProperties2) F(GetPhysicalDeviceProperties)           \
  F(GetPhysicalDeviceProperties2) F(GetPhysicalDeviceQueueFamilyProperties) F(GetPipelineCacheData) F(MapMemory)      \
  F(InvalidateMappedMemoryRanges) F(QueueSubmit) F(QueueWaitIdle) F(ResetFences) F(UpdateDescriptorSets)              \
  F(GetPhysicalDeviceFeatures2) F(WaitForFences)
// clang-format on

namespace qwick::vulkan {

// A Vulkan instance and its functions, which have their usual names without the "vk".
struct Instance {
  explicit Instance(const Symbols& loader);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() { DestroyInstance(handle, nullptr); }

  VkInstance handle{};
#define QWICK_DECLARE(name) PFN_vk##name name{};
  QWICK_VULKAN_FUNCTIONS(QWICK_DECLARE)
#undef QWICK_DECLARE
};

// Calls a function that first counts and then fills a list.
template <class T, class Fill>
std::vector<T> enumerate(const Fill& fill) {
  std::uint32_t count = 0;
  fill(&count, nullptr);
  std::vector<T> list(count);
  fill(&count, list.data());
  list.resize(count);
  return list;
}

std::string name_of(VkResult result);

std::shared_ptr<khronos::Device> open_device(std::shared_ptr<const Instance> instance, VkPhysicalDevice physical,
                                             const khronos::DeviceFacts& facts, const khronos::KernelCache& cache);

}  // namespace qwick::vulkan
