#pragma once

#include "backends/vulkan/context.h"

namespace qwick::vulkan {

// What the handles in a submission stand for.
struct Resources {
  std::vector<Allocation> buffers;
  std::vector<Owned<VkPipeline>> pipelines;
  Allocation upload_staging, readback_staging;  // the writes and the reads, end to end
  // The last command of each part copies the one word of `counter` to that part's word of `completions`.
  Allocation counter, completions;
};

// A submission as a command buffer for each part, which can run again for as long as its resources last.
class Recording {
 public:
  Recording(const Context& context, const Resources& resources, const khronos::Submission& submission);

  size_t size() const { return commands_.size(); }
  bool matches(const khronos::Submission& submission) const;
  std::span<const VkCommandBuffer> parts() const { return parts_; }

 private:
  void begin_part();
  void end_part();
  void wait_before(VkPipelineStageFlags stage);
  void copy(VkBuffer from, size_t from_offset, VkBuffer to, size_t to_offset, size_t bytes) const;
  void dispatch(const khronos::Command& command) const;
  VkBuffer buffer_of(khronos::Range range) const {
    return resources_.buffers[static_cast<size_t>(range.buffer)].buffer.get();
  }

  const Context& context_;
  const Resources& resources_;
  std::vector<khronos::Range> writes_, reads_;
  std::vector<khronos::Command> commands_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkCommandPool> pool_;
  std::vector<VkCommandBuffer> parts_;
  // These are the pipeline stages of the commands since the last barrier, which at first are those of earlier
  // submissions.
  VkPipelineStageFlags last_stages_ = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
};

}  // namespace qwick::vulkan
