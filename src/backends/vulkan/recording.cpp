#include "backends/vulkan/recording.h"

#include <algorithm>

#include "base/error.h"

namespace qwick::vulkan {
namespace {

using khronos::Command;
using khronos::Range;

constexpr khronos::Action kAction = {"record a step"};
constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                               kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;

}  // namespace

Recording::Recording(const Context& context, const Resources& resources, const khronos::Submission& submission)
    : context_(context), resources_(resources), commands_(submission.commands.begin(), submission.commands.end()) {
  const Instance& vk = context.vk();
  const auto sets = static_cast<std::uint32_t>(commands_.size() + 1);
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * khronos::kMostBindings};
  descriptors_ = context.make(vk.CreateDescriptorPool, vk.DestroyDescriptorPool,
                              {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                               .maxSets = sets,
                               .poolSizeCount = 1,
                               .pPoolSizes = &size},
                              kAction);
  pool_ = context.make(
      vk.CreateCommandPool, vk.DestroyCommandPool,
      {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = context.queue_family()}, kAction);

  begin_part();
  wait_before(kTransfer);
  for (size_t at = 0; const khronos::Write& write : submission.writes) {
    const Range to = writes_.emplace_back(write.range);
    copy(resources.upload_staging.buffer.get(), at, buffer_of(to), to.offset, to.size);
    at += to.size;
  }
  for (const Command& command : commands_) {
    if (command.starts_part) {
      wait_before(kTransfer);
      end_part();
      begin_part();
    }
    const bool is_copy = command.pipeline == khronos::Pipeline::kCopy;
    const VkPipelineStageFlags stage = is_copy ? kTransfer : kCompute;
    if (command.waits || stage != last_stages_) wait_before(stage);
    if (is_copy) {
      const Range from = command.ranges[0], to = command.ranges[1];
      copy(buffer_of(from), from.offset, buffer_of(to), to.offset, to.size);
    } else {
      dispatch(command);
    }
  }
  wait_before(kTransfer);
  for (size_t at = 0; const khronos::Read& read : submission.reads) {
    const Range from = reads_.emplace_back(read.range);
    copy(buffer_of(from), from.offset, resources.readback_staging.buffer.get(), at, from.size);
    at += from.size;
  }
  end_part();
}

void Recording::begin_part() {
  const VkCommandBufferAllocateInfo one = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
  QWICK_ASSERT(parts_.size() < khronos::kMostParts);
  context_.check(context_.vk().AllocateCommandBuffers(context_.device(), &one, &parts_.emplace_back()), kAction);
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  context_.check(context_.vk().BeginCommandBuffer(parts_.back(), &begin), kAction);
}

void Recording::end_part() {
  constexpr size_t kWord = sizeof(std::uint32_t);
  copy(resources_.counter.buffer.get(), 0, resources_.completions.buffer.get(), kWord * (parts_.size() - 1), kWord);
  wait_before(VK_PIPELINE_STAGE_HOST_BIT);
  context_.check(context_.vk().EndCommandBuffer(parts_.back()), kAction);
  last_stages_ = kCompute | kTransfer;
}

bool Recording::matches(const khronos::Submission& submission) const {
  return std::ranges::equal(writes_, submission.writes, {}, {}, &khronos::Write::range) &&
         std::ranges::equal(reads_, submission.reads, {}, {}, &khronos::Read::range) &&
         std::ranges::equal(commands_, submission.commands);
}

void Recording::wait_before(VkPipelineStageFlags stage) {
  const auto access = [](VkPipelineStageFlags stages, VkAccessFlags of_kernels, VkAccessFlags of_copies) {
    return ((stages & kCompute) != 0 ? of_kernels : 0) | ((stages & kTransfer) != 0 ? of_copies : 0);
  };
  const VkMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = access(last_stages_, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_TRANSFER_WRITE_BIT),
      .dstAccessMask = stage == VK_PIPELINE_STAGE_HOST_BIT
                           ? VkAccessFlags{VK_ACCESS_HOST_READ_BIT}
                           : access(stage, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT,
                                    VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)};
  context_.vk().CmdPipelineBarrier(parts_.back(), last_stages_, stage, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  last_stages_ = stage;
}

void Recording::copy(VkBuffer from, size_t from_offset, VkBuffer to, size_t to_offset, size_t bytes) const {
  const VkBufferCopy region = {from_offset, to_offset, bytes};
  context_.vk().CmdCopyBuffer(parts_.back(), from, to, 1, &region);
}

void Recording::dispatch(const Command& command) const {
  const Instance& vk = context_.vk();
  VkDescriptorSetLayout set_layout = context_.set_layout();
  const VkDescriptorSetAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = descriptors_.get(),
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &set_layout};
  VkDescriptorSet set{};
  context_.check(vk.AllocateDescriptorSets(context_.device(), &one, &set), kAction);
  std::array<VkDescriptorBufferInfo, khronos::kMostBindings> ranges{};
  std::array<VkWriteDescriptorSet, khronos::kMostBindings> writes{};
  for (int i = 0; i < command.range_count; ++i) {
    ranges[i] = {buffer_of(command.ranges[i]), command.ranges[i].offset, command.ranges[i].size};
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = static_cast<std::uint32_t>(i),
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &ranges[i]};
  }
  vk.UpdateDescriptorSets(context_.device(), command.range_count, writes.data(), 0, nullptr);

  VkPipelineLayout layout = context_.pipeline_layout();
  vk.CmdBindPipeline(parts_.back(), VK_PIPELINE_BIND_POINT_COMPUTE,
                     resources_.pipelines[static_cast<size_t>(command.pipeline)].get());
  vk.CmdBindDescriptorSets(parts_.back(), VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
  const PushConstants constants = {.first_group = command.first_group, .arguments = command.arguments};
  vk.CmdPushConstants(parts_.back(), layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(constants), &constants);
  vk.CmdDispatch(parts_.back(), command.grid[0], command.grid[1], command.grid[2]);
}

}  // namespace qwick::vulkan
