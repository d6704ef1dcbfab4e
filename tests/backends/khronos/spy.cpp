#include "backends/khronos/spy.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>

#include "backends/khronos/tested_device.h"
#include "backends/opencl/library.h"
#include "backends/vulkan/instance.h"

namespace qwick::test {
namespace {

// Returns a function of the same type that calls hook(real, arguments...). Each hook has a type of its own.
template <class Result, class... Arguments, class Hook>
void* intercept(Result (*real)(Arguments...), Hook /*hook*/) {
  static Result (*saved)(Arguments...) = nullptr;
  saved = real;
  return reinterpret_cast<void*>(+[](Arguments... arguments) -> Result { return Hook()(saved, arguments...); });
}

#define INTERCEPT(function, hook) \
  if (name == #function) return intercept(reinterpret_cast<TYPE_OF(function)>(real), hook)

template <int Spy::* Counter>
constexpr auto kCount = [](auto real, auto... arguments) {
  ++(spy.*Counter);
  return real(arguments...);
};

#define TYPE_OF(function) PFN_##function

// What the host sees of an allocation that is not coherent, and the driver's own mapping of it.
struct HostCache {
  std::vector<std::byte> seen;
  void* real = nullptr;
};
std::map<VkDeviceMemory, HostCache> host_caches;

// With Spy::lacks_coherent_cache, this shows the driver's first memory type as two: a coherent and a cached one.
void* spy_on_memory(std::string_view name, void* real) {
  const auto list_types = [](auto next, VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
    next(device, memory);
    if (!spy.lacks_coherent_cache) return;
    memory->memoryTypeCount = 2;
    memory->memoryTypes[1] = memory->memoryTypes[0];
    memory->memoryTypes[0].propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    memory->memoryTypes[1].propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  };
  const auto allow_types = [](auto next, VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
    next(device, buffer, needs);
    if (spy.lacks_coherent_cache) needs->memoryTypeBits = 3;
  };
  const auto allocate = [](auto next, VkDevice device, const VkMemoryAllocateInfo* wanted, auto host, auto* memory) {
    if (spy.is_out_of_memory) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateInfo info = *wanted;
    const bool is_cached = spy.lacks_coherent_cache && std::exchange(info.memoryTypeIndex, 0) == 1;
    const VkResult result = next(device, &info, host, memory);
    host_caches.erase(*memory);
    if (is_cached) host_caches[*memory].seen.resize(info.allocationSize);
    spy.cached_allocations += is_cached ? 1 : 0;
    return result;
  };
  const auto map = [](auto next, VkDevice device, VkDeviceMemory memory, auto start, auto size, auto flags, void** to) {
    const VkResult result = next(device, memory, start, size, flags, to);
    if (host_caches.contains(memory)) host_caches[memory].real = std::exchange(*to, host_caches[memory].seen.data());
    return result;
  };
  const auto invalidate = [](auto next, VkDevice device, std::uint32_t count, const VkMappedMemoryRange* range) {
    const VkResult result = next(device, count, range);
    if (const auto cache = host_caches.find(range->memory); cache != host_caches.end()) {
      const size_t bytes = std::min<VkDeviceSize>(range->size, cache->second.seen.size());
      std::memcpy(cache->second.seen.data(), cache->second.real, bytes);
      spy.invalidated_bytes += bytes;
    }
    return result;
  };
  INTERCEPT(vkGetPhysicalDeviceMemoryProperties, list_types);
  INTERCEPT(vkGetBufferMemoryRequirements, allow_types);
  INTERCEPT(vkAllocateMemory, allocate);
  INTERCEPT(vkMapMemory, map);
  INTERCEPT(vkInvalidateMappedMemoryRanges, invalidate);
  return real;
}

void* spy_on_vulkan(std::string_view name, void* real) {
  const auto find = [](auto next, VkInstance instance, const char* function) {
    return reinterpret_cast<PFN_vkVoidFunction>(
        spy_on_vulkan(function, reinterpret_cast<void*>(next(instance, function))));
  };
  const auto submit = [](auto next, VkQueue queue, std::uint32_t count, auto... rest) {
    ++spy.submissions;
    return spy.is_lost ? VK_ERROR_DEVICE_LOST
                       : next(queue, spy.submissions == spy.dropped_submission ? 0 : count, rest...);
  };
  const auto compile = [](auto next, auto... arguments) {
    if (spy.is_lost_in_compiling) return VK_ERROR_DEVICE_LOST;
    return spy.fails_to_compile ? VK_ERROR_UNKNOWN : next(arguments...);
  };
  const auto make_cache = [](auto next, VkDevice device, const VkPipelineCacheCreateInfo* info, auto... rest) {
    ++(info->initialDataSize > 0 ? spy.compiled_from_cache : spy.compiled_afresh);
    return next(device, info, rest...);
  };
  const auto start = [](auto next, auto... arguments) {
    return spy.fails_to_start ? VK_ERROR_INITIALIZATION_FAILED : next(arguments...);
  };
  const auto make_shader = [](auto next, VkDevice device, const VkShaderModuleCreateInfo* wanted, auto... rest) {
    constexpr std::uint32_t kHeaderWords = 5, kOpExtInst = 12, kUnpackUnorm2x16 = 61, kUnpackHalf2x16 = 62;
    std::vector<std::uint32_t> words(wanted->pCode, wanted->pCode + wanted->codeSize / sizeof(std::uint32_t));
    for (size_t at = kHeaderWords; spy.loses_small_halves && at < words.size(); at += words[at] >> 16) {
      if ((words[at] & 0xFFFF) == kOpExtInst && words[at + 4] == kUnpackHalf2x16) words[at + 4] = kUnpackUnorm2x16;
    }
    VkShaderModuleCreateInfo info = *wanted;
    info.pCode = words.data();
    return next(device, &info, rest...);
  };
  INTERCEPT(vkCreateShaderModule, make_shader);
  INTERCEPT(vkCreateDevice, start);
  INTERCEPT(vkGetInstanceProcAddr, find);
  INTERCEPT(vkQueueSubmit, submit);
  INTERCEPT(vkCreateComputePipelines, compile);
  INTERCEPT(vkCreatePipelineCache, make_cache);
  INTERCEPT(vkWaitForFences, kCount<&Spy::waits>);
  INTERCEPT(vkBeginCommandBuffer, kCount<&Spy::recordings>);
  return spy_on_memory(name, real);
#undef TYPE_OF
}

std::string edit_opencl(std::string source) {
  constexpr std::string_view kShared = "#define SHARED(ARRAY)";
  if (spy.loses_small_halves) {
    source.insert(0, R"(
float4 flush_halves(float4 x) { return fabs(x) < 0x1p-14f ? (float4)0 : x; }
#undef vloada_half4
#define vloada_half4(index, halves) flush_halves(vload_half4(index, halves))
)");
  }
  if (spy.forbids_plain_dot) source.insert(source.find("int dot_bytes("), "#error the dot product is spelt out\n");
  if (spy.emulates_subgroups) {
    source.insert(source.find(kShared) + kShared.size(), " ARRAY(float4, shuffled, kThreads)");
    source.insert(0, R"(
float4 shuffle_through(local float4* memory, float4 own, uint apart) {
  barrier(CLK_LOCAL_MEM_FENCE);
  memory[get_local_id(0)] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  return apart < VARIANT_9 ? memory[get_local_id(0) ^ apart] : (float4)NAN;
}
#define intel_reqd_sub_group_size(lanes)
#define intel_sub_group_shuffle_xor(own, apart) shuffle_through(shuffled, own, apart)
#define get_sub_group_id() (get_local_id(0) / VARIANT_9)
#define get_sub_group_local_id() (get_local_id(0) % VARIANT_9)
)");
  }
  return source;
}

void* spy_on_opencl(std::string_view name, void* real) {
#define TYPE_OF(function) decltype(&(function))
  const auto wait = [](auto next, auto... arguments) {
    ++spy.waits;
    const cl_int status = next(arguments...);
    return spy.is_lost ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
  };
  // Drivers allocate a buffer when it is first used.
  const auto launch = [](auto next, auto... arguments) {
    return spy.is_out_of_memory ? CL_MEM_OBJECT_ALLOCATION_FAILURE : next(arguments...);
  };
  const auto compile = [](auto next, auto... arguments) {
    if (spy.is_lost_in_compiling) return CL_DEVICE_NOT_AVAILABLE;
    return spy.fails_to_compile ? CL_COMPILER_NOT_AVAILABLE : next(arguments...);
  };
  const auto start = [](auto next, cl_context context, cl_device_id device, auto properties, cl_int* status) {
    if (!spy.fails_to_start) return next(context, device, properties, status);
    *status = CL_DEVICE_NOT_AVAILABLE;
    return cl_command_queue{};
  };
  const auto take_source = [](auto next, cl_context context, cl_uint /*count*/, const char** texts, const size_t* sizes,
                              cl_int* status) {
    ++spy.compiled_afresh;
    const std::string source = edit_opencl(std::string(texts[0], sizes[0]));
    const char* text = source.c_str();
    return next(context, 1, &text, nullptr, status);
  };
  INTERCEPT(clCreateCommandQueue, start);
  INTERCEPT(clBuildProgram, compile);
  INTERCEPT(clWaitForEvents, wait);
  INTERCEPT(clEnqueueNDRangeKernel, launch);
  INTERCEPT(clFinish, kCount<&Spy::waits>);
  INTERCEPT(clEnqueueMarkerWithWaitList, kCount<&Spy::submissions>);
  INTERCEPT(clFlush, kCount<&Spy::flushes>);
  INTERCEPT(clCreateProgramWithSource, take_source);
  INTERCEPT(clCreateProgramWithBinary, kCount<&Spy::compiled_from_cache>);
  return real;
#undef TYPE_OF
}

}  // namespace

Symbols spying_loader() {
  const bool is_vulkan = tested_api() == "vulkan";
  return [is_vulkan, real = open_library((is_vulkan ? vulkan_loader() : opencl_loader()).names)](const char* name) {
    return (is_vulkan ? spy_on_vulkan : spy_on_opencl)(name, real(name));
  };
}

}  // namespace qwick::test
