#include "backends/khronos/spy.h"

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

void* spy_on_vulkan(std::string_view name, void* real) {
#define TYPE_OF(function) PFN_##function
  const auto find = [](auto next, VkInstance instance, const char* function) {
    return reinterpret_cast<PFN_vkVoidFunction>(
        spy_on_vulkan(function, reinterpret_cast<void*>(next(instance, function))));
  };
  const auto submit = [](auto next, VkQueue queue, std::uint32_t count, auto... rest) {
    ++spy.submissions;
    return spy.is_lost ? VK_ERROR_DEVICE_LOST : next(queue, spy.drops_work ? 0 : count, rest...);
  };
  const auto allocate = [](auto next, auto... arguments) {
    return spy.is_out_of_memory ? VK_ERROR_OUT_OF_DEVICE_MEMORY : next(arguments...);
  };
  const auto make_cache = [](auto next, VkDevice device, const VkPipelineCacheCreateInfo* info, auto... rest) {
    ++(info->initialDataSize > 0 ? spy.compiled_from_cache : spy.compiled_afresh);
    return next(device, info, rest...);
  };
  INTERCEPT(vkGetInstanceProcAddr, find);
  INTERCEPT(vkQueueSubmit, submit);
  INTERCEPT(vkAllocateMemory, allocate);
  INTERCEPT(vkCreatePipelineCache, make_cache);
  INTERCEPT(vkWaitForFences, kCount<&Spy::waits>);
  INTERCEPT(vkBeginCommandBuffer, kCount<&Spy::recordings>);
  return real;
#undef TYPE_OF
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
  INTERCEPT(clWaitForEvents, wait);
  INTERCEPT(clEnqueueNDRangeKernel, launch);
  INTERCEPT(clFinish, kCount<&Spy::waits>);
  INTERCEPT(clEnqueueMarkerWithWaitList, kCount<&Spy::submissions>);
  INTERCEPT(clCreateProgramWithSource, kCount<&Spy::compiled_afresh>);
  INTERCEPT(clCreateProgramWithBinary, kCount<&Spy::compiled_from_cache>);
  return real;
#undef TYPE_OF
}

}  // namespace

Symbols spying_loader() {
  const bool is_vulkan = tested_api() == "vulkan";
  return [is_vulkan, real = open_library({is_vulkan ? "libvulkan.so.1" : "libOpenCL.so.1"})](const char* name) {
    return (is_vulkan ? spy_on_vulkan : spy_on_opencl)(name, real(name));
  };
}

}  // namespace qwick::test
