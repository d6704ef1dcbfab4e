#include <algorithm>
#include <bit>
#include <cstring>
#include <list>
#include <utility>

#include "backends/vulkan/adapters.h"
#include "backends/vulkan/recording.h"
#include "base/error.h"

namespace qwick::vulkan {
namespace {

using khronos::Submission;

template <class Transfer>
size_t bytes_of(std::span<const Transfer> transfers) {
  size_t bytes = 0;
  for (const Transfer& transfer : transfers) bytes += transfer.range.size;
  return bytes;
}

class VulkanDevice final : public khronos::Device {
 public:
  VulkanDevice(std::shared_ptr<const Instance> instance, VkPhysicalDevice physical, khronos::DeviceFacts device_facts,
               khronos::KernelCache cache)
      : Device(std::move(device_facts)), context_(std::move(instance), physical, *this), cache_(std::move(cache)) {
    resources_.counter = context_.allocate(sizeof(submissions_), Access::kHostWrites);
    resources_.completions = context_.allocate(khronos::kMostParts * sizeof(submissions_), Access::kHostReads);
  }

  std::uint64_t free_bytes() const override { return context_.free_bytes(); }

  khronos::Buffer allocate(size_t bytes) override {
    resources_.buffers.push_back(context_.allocate(bytes, Access::kDevice));
    return static_cast<khronos::Buffer>(resources_.buffers.size() - 1);
  }

  void release(khronos::Buffer buffer) noexcept override {
    recordings_.clear();
    resources_.buffers[static_cast<size_t>(buffer)] = {};
  }

 private:
  void execute(const Submission& submission) override {
    const size_t read_bytes = bytes_of(submission.reads);
    make_room(resources_.upload_staging, bytes_of(submission.writes), Access::kHostWrites);
    make_room(resources_.readback_staging, read_bytes, Access::kHostReads);
    for (std::byte* to = resources_.upload_staging.mapped; const auto& [range, from] : submission.writes) {
      std::memcpy(std::exchange(to, to + range.size), from, range.size);
    }
    std::memcpy(resources_.counter.mapped, &++submissions_, sizeof(submissions_));
    const std::span<const VkCommandBuffer> parts = recording_of(submission).parts();
    context_.submit_and_wait(parts, submission.meanwhile);
    require_completion(parts.size());
    context_.invalidate(resources_.readback_staging, read_bytes);
    for (const std::byte* from = resources_.readback_staging.mapped; const auto& [range, to] : submission.reads) {
      std::memcpy(to, std::exchange(from, from + range.size), range.size);
    }
  }

  // Intel's kernel driver can cancel work that takes too long without reporting it. So the last command of each part
  // copies a counter, which shows that the part ran to its end.
  void require_completion(size_t parts) const {
    context_.invalidate(resources_.completions, parts * sizeof(submissions_));
    const std::span counters(reinterpret_cast<const std::uint32_t*>(resources_.completions.mapped), parts);
    if (std::ranges::any_of(counters, [&](std::uint32_t counter) { return counter != submissions_; })) {
      fail_to(khronos::kRunningAStep, khronos::Failure::kLost, "it was cut short");
    }
  }

  void make_room(Allocation& staging, size_t bytes, Access access) {
    if (bytes <= staging.size) return;
    recordings_.clear();
    staging = {};
    staging = context_.allocate(std::bit_ceil(bytes), access);
  }

  // Recordings are cached, because decoding repeats a few shapes of step that differ only in their tables' contents.
  // Where the host computes experts, a step is two short submissions for each layer, so short ones count for less.
  const Recording& recording_of(const Submission& submission) {
    constexpr size_t kMostCommands = 1 << 14, kFewestCountedCommands = 16;
    const auto known =
        std::ranges::find_if(recordings_, [&](const Recording& each) { return each.matches(submission); });
    if (known != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, known);
    } else {
      size_t commands = 0;
      recordings_.remove_if([&](const Recording& each) {
        commands += std::max(each.size(), kFewestCountedCommands);
        return commands > kMostCommands;
      });
      recordings_.emplace_front(context_, resources_, submission);
    }
    return recordings_.front();
  }

  khronos::Pipeline compile(const khronos::Program& program) override {
    const Instance& vk = context_.vk();
    const std::string compiling = fmt::format("compile the {} kernel", program.kernel);
    const khronos::Action action = {compiling};
    const bool has_subgroups = program.variant.lanes > 0;
    const std::string_view source =
        khronos::source_of(fmt::format("{}{}", program.kernel, has_subgroups ? "-subgroups" : ""), embedded_kernels());
    std::vector<std::uint32_t> words(source.size() / sizeof(std::uint32_t));
    std::memcpy(words.data(), source.data(), source.size());
    const Owned<VkShaderModule> shader = context_.make(
        vk.CreateShaderModule, vk.DestroyShaderModule,
        {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = source.size(), .pCode = words.data()},
        action);
    const std::string kept = cache_.load(facts(), program);
    const Owned<VkPipelineCache> compiled = context_.make(vk.CreatePipelineCache, vk.DestroyPipelineCache,
                                                          {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                                           .initialDataSize = kept.size(),
                                                           .pInitialData = kept.data()},
                                                          action);

    const auto values = program.variant.values();
    std::array<VkSpecializationMapEntry, std::tuple_size_v<decltype(values)>> entries{};
    for (std::uint32_t id = 0; id < entries.size(); ++id)
      entries[id] = {id, id * std::uint32_t{sizeof(int)}, sizeof(int)};
    const VkSpecializationInfo variant = {entries.size(), entries.data(), sizeof(values), values.data()};
    VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                  .module = shader.get(),
                                                  .pName = "main",
                                                  .pSpecializationInfo = &variant},
                                        .layout = context_.pipeline_layout()};
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT size = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
        .requiredSubgroupSize = static_cast<std::uint32_t>(program.variant.lanes)};
    if (has_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    if (has_subgroups && context_.features().takes_subgroup_size) info.stage.pNext = &size;
    VkPipeline pipeline{};
    context_.check(vk.CreateComputePipelines(context_.device(), compiled.get(), 1, &info, nullptr, &pipeline), action);
    resources_.pipelines.push_back(context_.own(pipeline, vk.DestroyPipeline));
    if (kept.empty()) keep(program, compiled.get());
    return static_cast<khronos::Pipeline>(resources_.pipelines.size() - 1);
  }

  void keep(const khronos::Program& program, VkPipelineCache compiled) const {
    size_t size = 0;
    context_.vk().GetPipelineCacheData(context_.device(), compiled, &size, nullptr);
    std::string bytes(size, 0);
    if (context_.vk().GetPipelineCacheData(context_.device(), compiled, &size, bytes.data()) == VK_SUCCESS) {
      cache_.save(facts(), program, std::string_view(bytes).substr(0, size));
    }
  }

  Context context_;
  khronos::KernelCache cache_;
  Resources resources_;
  std::list<Recording> recordings_;         // the latest first
  std::uint32_t submissions_ = 0x51C0FFEE;  // New memory is unlikely to hold the numbers that follow this one.
};

}  // namespace

std::shared_ptr<khronos::Device> open_device(std::shared_ptr<const Instance> instance, VkPhysicalDevice physical,
                                             const khronos::DeviceFacts& facts, const khronos::KernelCache& cache) {
  return std::make_shared<VulkanDevice>(std::move(instance), physical, facts, cache);
}

}  // namespace qwick::vulkan
