#include "backends/opencl/adapters.h"

#include <algorithm>
#include <bit>

#include "backends/opencl/library.h"
#include "base/error.h"
#include "base/strings/strings.h"

namespace qwick::opencl {
namespace {

using khronos::DeviceKind;

Library load(const Symbols& loader) {
  if (!loader) fail(ErrorKind::kUnsupported, "{} is missing; {}", opencl_loader().names[0], opencl_loader().advice);
  const auto find = [&](const char* name) {
    void* function = loader(name);
    if (function == nullptr) fail(ErrorKind::kUnsupported, "the OpenCL library lacks {}; qwick needs OpenCL 1.2", name);
    return function;
  };
  Library cl;
#define QWICK_LOAD(name) cl.name = reinterpret_cast<decltype(cl.name)>(find("cl" #name));
  QWICK_OPENCL_FUNCTIONS(QWICK_LOAD)
#undef QWICK_LOAD
  return cl;
}

template <class T, class Fill>
std::vector<T> enumerate(const Fill& fill) {
  cl_uint count = 0;
  if (fill(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<T> list(count);
  return fill(count, list.data(), nullptr) == CL_SUCCESS ? list : std::vector<T>();
}

std::string text_of(const Library& cl, cl_device_id device, cl_device_info question) {
  return std::string(trim_space(read_text(std::bind_front(cl.GetDeviceInfo, device, question))));
}

bool has_extension(const Library& cl, cl_device_id device, std::string_view name) {
  const std::string all = text_of(cl, device, CL_DEVICE_EXTENSIONS);
  return std::ranges::count(split_at(all, ' '), name) > 0;
}

// The two questions below are newer than the headers that qwick needs, so they are given by number.
void find_subgroups(const Library& cl, cl_device_id device, khronos::DeviceFacts& facts) {
  constexpr cl_device_info kSubgroupSizesIntel = 0x4108;
  if (!has_extension(cl, device, "cl_intel_subgroups") ||
      !has_extension(cl, device, "cl_intel_required_subgroup_size")) {
    return;
  }
  for (const size_t size : cl.ask<std::array<size_t, 16>>(device, kSubgroupSizesIntel)) {
    if (!std::has_single_bit(size) || size > khronos::kThreads) continue;
    const auto lanes = static_cast<int>(size);
    facts.least_subgroup = facts.least_subgroup == 0 ? lanes : std::min(facts.least_subgroup, lanes);
    facts.most_subgroup = std::max(facts.most_subgroup, lanes);
  }
}

// Without an extension, the prelude spells the dot product out.
khronos::IntegerDot find_integer_dot(const Library& cl, cl_device_id device) {
  constexpr cl_device_info kPackedDotAcceleration = 0x1075;  // of six kinds, of which the signed one is the first
  const bool is_fast =
      has_extension(cl, device, "cl_arm_integer_dot_product_int8") ||
      (has_standard_dot(cl, device) && cl.ask<std::array<cl_bool, 6>>(device, kPackedDotAcceleration)[0] != CL_FALSE);
  return is_fast ? khronos::IntegerDot::kFast : khronos::IntegerDot::kEmulated;
}

khronos::DeviceFacts facts_of(const Library& cl, cl_device_id device) {
  const auto capped = [](std::uint64_t limit) { return static_cast<int>(std::min<std::uint64_t>(limit, INT32_MAX)); };
  const bool is_software = (cl.ask<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  const bool shares_memory = cl.ask<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  khronos::DeviceFacts facts = {
      .api = "opencl",
      .name = text_of(cl, device, CL_DEVICE_NAME),
      .versions = fmt::format("{} {} {}", text_of(cl, device, CL_DEVICE_VERSION),
                              text_of(cl, device, CL_DRIVER_VERSION), khronos::version_of(embedded_kernels())),
      .kind = is_software     ? DeviceKind::kSoftware
              : shares_memory ? DeviceKind::kIntegrated
                              : DeviceKind::kDiscrete,
      .buffer_bytes = cl.ask<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      // Even OpenCL's smallest allowed space for kernel arguments holds more bindings than this.
      .bindings = khronos::kMostBindings,
      .group_threads = capped(cl.ask<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
      .shared_bytes = capped(cl.ask<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)),
      .grid_side = 65535};  // OpenCL states no limit, so this is NVIDIA's.
  find_subgroups(cl, device, facts);
  facts.integer_dot = find_integer_dot(cl, device);
  facts.tuning = choose_tuning(facts);
  return facts;
}

}  // namespace

bool has_standard_dot(const Library& cl, cl_device_id device) {
  return has_extension(cl, device, "cl_khr_integer_dot_product") &&
         text_of(cl, device, CL_DEVICE_VERSION) >= "OpenCL 3";
}

std::vector<khronos::Adapter> list_adapters(const Symbols& loader) {
  // Single-board computers often have Arm's Mali library and no ICD loader.
  const Library cl = load(loader ? loader : open_library(opencl_loader().names));
  std::vector<khronos::Adapter> adapters;
  for (cl_platform_id platform : enumerate<cl_platform_id>(cl.GetPlatformIDs)) {
    for (cl_device_id device :
         enumerate<cl_device_id>(std::bind_front(cl.GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))) {
      const bool has_compiler = cl.ask<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE;
      if (!has_compiler || text_of(cl, device, CL_DEVICE_OPENCL_C_VERSION) < "OpenCL C 1.2") continue;
      adapters.push_back({facts_of(cl, device), std::bind_front(open_device, cl, device)});
    }
  }
  if (adapters.empty()) fail(ErrorKind::kUnsupported, "no device has OpenCL 1.2 or later; {}", opencl_loader().advice);
  return adapters;
}

}  // namespace qwick::opencl
