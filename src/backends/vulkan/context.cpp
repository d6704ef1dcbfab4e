#include "backends/vulkan/context.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/os/file.h"

namespace qwick::vulkan {

using khronos::Failure;
using khronos::kRunningAStep;
using khronos::kStarting;

std::optional<std::uint32_t> choose_queue_family(std::span<const VkQueueFamilyProperties> families,
                                                 bool avoids_graphics) {
  const VkQueueFlags avoided = avoids_graphics ? VkQueueFlags{VK_QUEUE_GRAPHICS_BIT} : 0;
  for (const VkQueueFlags unwanted : {avoided, VkQueueFlags{0}}) {
    for (std::uint32_t family = 0; family < families.size(); ++family) {
      if ((families[family].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) == VK_QUEUE_COMPUTE_BIT) return family;
    }
  }
  return std::nullopt;
}

Context::Context(std::shared_ptr<const Instance> instance, VkPhysicalDevice physical, const khronos::Device& owner)
    : instance_(std::move(instance)), physical_(physical), owner_(owner), features_(features_of(vk(), physical)) {
  const khronos::DeviceFacts& facts = owner.facts();
  vk().GetPhysicalDeviceMemoryProperties(physical, &memory_);
  const auto families = enumerate<VkQueueFamilyProperties>([&](std::uint32_t* count, VkQueueFamilyProperties* list) {
    vk().GetPhysicalDeviceQueueFamilyProperties(physical, count, list);
  });
  const std::optional<std::uint32_t> family = choose_queue_family(families, facts.tuning.compute_queue != 0);
  if (!family) fail(ErrorKind::kUnsupported, "{} has no queue for computing", describe(facts));
  queue_family_ = *family;
  make_device();
  fence_ = make(vk().CreateFence, vk().DestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, kStarting);
  make_layouts();
}

void Context::make_device() {
  std::vector<const char*> extensions;
  void* wanted = nullptr;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
      .subgroupSizeControl = features_.takes_subgroup_size,
      .computeFullSubgroups = VK_TRUE};
  if (features_.most_subgroup > 0) {
    extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
    subgroups.pNext = std::exchange(wanted, &subgroups);
  }
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR integer_dot = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR,
      .shaderIntegerDotProduct = VK_TRUE};
  if (features_.integer_dot != khronos::IntegerDot::kAbsent) {
    extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
    integer_dot.pNext = std::exchange(wanted, &integer_dot);
  }

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = queue_family_,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = wanted,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                   .ppEnabledExtensionNames = extensions.data()};
  VkDevice handle{};
  check(vk().CreateDevice(physical_, &info, nullptr, &handle), kStarting);
  device_ = {handle, [destroy = vk().DestroyDevice](VkDevice owned) { destroy(owned, nullptr); }};
  vk().GetDeviceQueue(handle, queue_family_, 0, &queue_);
}

void Context::make_layouts() {
  std::array<VkDescriptorSetLayoutBinding, khronos::kMostBindings> bindings{};
  for (std::uint32_t i = 0; i < bindings.size(); ++i) {
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  set_layout_ = make(vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout,
                     {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                      .bindingCount = bindings.size(),
                      .pBindings = bindings.data()},
                     kStarting);
  VkDescriptorSetLayout set = set_layout();
  const VkPushConstantRange arguments = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(PushConstants)};
  pipeline_layout_ = make(vk().CreatePipelineLayout, vk().DestroyPipelineLayout,
                          {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                           .setLayoutCount = 1,
                           .pSetLayouts = &set,
                           .pushConstantRangeCount = 1,
                           .pPushConstantRanges = &arguments},
                          kStarting);
}

void Context::check(VkResult result, khronos::Action action) const {
  if (result == VK_SUCCESS) return;
  const bool is_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                         result == VK_ERROR_TOO_MANY_OBJECTS || result == VK_ERROR_MEMORY_MAP_FAILED;
  const Failure otherwise = result == VK_ERROR_DEVICE_LOST ? Failure::kLost : Failure::kOther;
  owner_.fail_to(action, is_memory ? Failure::kOutOfMemory : otherwise, name_of(result));
}

// The first match is taken, because drivers list the plainest and fastest memory types first.
std::optional<std::uint32_t> Context::find_memory_type(std::uint32_t allowed, VkMemoryPropertyFlags flags) const {
  for (std::uint32_t type = 0; type < memory_.memoryTypeCount; ++type) {
    if ((allowed >> type & 1) != 0 && (memory_.memoryTypes[type].propertyFlags & flags) == flags) return type;
  }
  return std::nullopt;
}

std::uint32_t Context::choose_memory_type(std::uint32_t allowed, Access access) const {
  constexpr VkMemoryPropertyFlags kCoherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  // The host reads uncached memory very slowly, and some GPUs have no memory that is both cached and coherent.
  if (access == Access::kHostReads) {
    for (const VkMemoryPropertyFlags flags : {kCached | kCoherent, kCached}) {
      if (const std::optional<std::uint32_t> type = find_memory_type(allowed, flags)) return *type;
    }
  }
  // Vulkan promises both of these for any buffer.
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  return find_memory_type(allowed, access == Access::kDevice ? kLocal : kCoherent).value_or(0);
}

std::uint64_t Context::free_bytes() const {
  const std::uint32_t type = find_memory_type(UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT).value_or(0);
  const std::uint32_t heap = memory_.memoryTypes[type].heapIndex;
  if (!features_.has_memory_budget) return memory_.memoryHeaps[heap].size;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget};
  vk().GetPhysicalDeviceMemoryProperties2(physical_, &all);
  return budget.heapBudget[heap] - std::min(budget.heapUsage[heap], budget.heapBudget[heap]);
}

Allocation Context::allocate(size_t bytes, Access access) const {
  const std::string words = "allocate " + format_bytes(bytes);
  const khronos::Action action = {words};
  Allocation allocation = {.size = bytes};
  allocation.buffer = make(vk().CreateBuffer, vk().DestroyBuffer,
                           {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = bytes,
                            .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                           action);
  VkMemoryRequirements needs;
  vk().GetBufferMemoryRequirements(device(), allocation.buffer.get(), &needs);

  const std::uint32_t type = choose_memory_type(needs.memoryTypeBits, access);
  allocation.is_coherent = (memory_.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
  allocation.memory = make(
      vk().AllocateMemory, vk().FreeMemory,
      {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type}, action);
  check(vk().BindBufferMemory(device(), allocation.buffer.get(), allocation.memory.get(), 0), action);
  if (access != Access::kDevice) {
    void* mapped = nullptr;
    check(vk().MapMemory(device(), allocation.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), action);
    allocation.mapped = static_cast<std::byte*>(mapped);
  }
  return allocation;
}

void Context::invalidate(const Allocation& allocation, size_t bytes) const {
  constexpr size_t kAtom = 256;  // This is the largest nonCoherentAtomSize that Vulkan allows.
  if (allocation.is_coherent || bytes == 0) return;
  const size_t rounded = (bytes + kAtom - 1) / kAtom * kAtom;
  const VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                     .memory = allocation.memory.get(),
                                     .size = rounded < allocation.size ? rounded : VK_WHOLE_SIZE};
  check(vk().InvalidateMappedMemoryRanges(device(), 1, &range), {"read a step's results"});
}

void Context::submit_and_wait(std::span<const VkCommandBuffer> parts, const std::function<void()>& meanwhile) const {
  VkFence fence = fence_.get();
  check(vk().ResetFences(device(), 1, &fence), kRunningAStep);
  // Each part has a call of its own, since a driver may join those of one call. The last one's fence covers them all.
  for (const VkCommandBuffer& part : parts) {
    const VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &part};
    const VkResult result = vk().QueueSubmit(queue_, 1, &info, &part == &parts.back() ? fence : VkFence{});
    if (result != VK_SUCCESS) vk().QueueWaitIdle(queue_);  // The earlier parts use memory that the caller may free.
    check(result, kRunningAStep);
  }
  if (meanwhile) meanwhile();
  check(vk().WaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX), kRunningAStep);
}

}  // namespace qwick::vulkan
