#pragma once

#include <functional>
#include <optional>

#include "backends/vulkan/features.h"

namespace qwick::vulkan {

// Owns a Vulkan handle, and destroys it on going out of scope.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

struct Allocation {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  size_t size = 0;
  std::byte* mapped = nullptr;
  bool is_coherent = true;
};

// As the prelude declares them.
struct PushConstants {
  khronos::Grid first_group;
  int padding = 0;
  decltype(khronos::Command::arguments) arguments;
};

enum class Access { kDevice, kHostWrites, kHostReads };

// Returns the index of a family that can compute, if there is one. With `avoids_graphics`, one that cannot draw comes
// first, since the desktop then need not wait for our submissions.
std::optional<std::uint32_t> choose_queue_family(std::span<const VkQueueFamilyProperties> families,
                                                 bool avoids_graphics);

// A logical device with one queue, and the layout that all kernels share.
class Context {
 public:
  Context(std::shared_ptr<const Instance> instance, VkPhysicalDevice physical, const khronos::Device& owner);

  const Instance& vk() const { return *instance_; }
  const Features& features() const { return features_; }
  VkDevice device() const { return device_.get(); }
  std::uint32_t queue_family() const { return queue_family_; }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout pipeline_layout() const { return pipeline_layout_.get(); }

  void check(VkResult result, khronos::Action action) const;
  template <class Handle>
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);
  template <class Handle>
  Owned<Handle> own(Handle handle, Destroy<Handle> destroy) const {
    return {handle, [device = device(), destroy](Handle owned) { destroy(device, owned, nullptr); }};
  }
  template <class Info, class Handle>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     Destroy<Handle> destroy, const std::type_identity_t<Info>& info, khronos::Action action) const {
    Handle handle{};
    check(create(device(), &info, nullptr, &handle), action);
    return own(handle, destroy);
  }

  std::uint64_t free_bytes() const;
  Allocation allocate(size_t bytes, Access access) const;
  // Lets the host see what the device has written to the first `bytes` of memory for Access::kHostReads.
  void invalidate(const Allocation& allocation, size_t bytes) const;
  void submit_and_wait(std::span<const VkCommandBuffer> parts, const std::function<void()>& meanwhile) const;

 private:
  std::optional<std::uint32_t> find_memory_type(std::uint32_t allowed, VkMemoryPropertyFlags flags) const;
  std::uint32_t choose_memory_type(std::uint32_t allowed, Access access) const;
  void make_device();
  void make_layouts();

  std::shared_ptr<const Instance> instance_;
  VkPhysicalDevice physical_;
  const khronos::Device& owner_;
  VkPhysicalDeviceMemoryProperties memory_{};
  Features features_;
  std::uint32_t queue_family_ = 0;
  Owned<VkDevice> device_;
  VkQueue queue_{};
  Owned<VkFence> fence_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> pipeline_layout_;
};

}  // namespace qwick::vulkan
