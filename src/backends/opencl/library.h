#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>

#include "backends/khronos/device.h"

// clang-format off
#define QWICK_OPENCL_FUNCTIONS(F)                                                                                  \
  F(BuildProgram) F(CreateBuffer) F(CreateCommandQueue) F(CreateContext) F(CreateKernel) F(CreateProgramWithBinary) \
  F(CreateProgramWithSource) F(EnqueueCopyBuffer) F(EnqueueMarkerWithWaitList) F(EnqueueNDRangeKernel)             \
  F(EnqueueReadBuffer) F(EnqueueWriteBuffer) F(Finish) F(Flush) F(GetDeviceIDs) F(GetDeviceInfo) F(GetPlatformIDs) \
  F(GetProgramBuildInfo) F(GetProgramInfo) F(ReleaseCommandQueue) F(ReleaseContext) F(ReleaseEvent)                \
  F(ReleaseKernel) F(ReleaseMemObject) F(ReleaseProgram) F(SetKernelArg) F(WaitForEvents)
// clang-format on

namespace qwick::opencl {

// OpenCL's functions, under their names less the "cl".
struct Library {
#define QWICK_DECLARE(name) decltype(&cl##name) name{};  // NOLINT(bugprone-macro-parentheses): it is a declarator
  QWICK_OPENCL_FUNCTIONS(QWICK_DECLARE)
#undef QWICK_DECLARE

  template <class T>
  T ask(cl_device_id device, cl_device_info question) const {
    T answer{};
    GetDeviceInfo(device, question, sizeof(answer), &answer, nullptr);
    return answer;
  }
};

// Calls a function that first measures and then fills a text.
template <class Fill>
std::string read_text(const Fill& fill) {
  size_t size = 0;
  fill(0, nullptr, &size);
  std::string text(size, 0);
  fill(size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

// Returns whether kernels can have cl_khr_integer_dot_product. Compilers declare its functions in OpenCL C 3.0, and not
// in 1.2.
bool has_standard_dot(const Library& cl, cl_device_id device);

std::shared_ptr<khronos::Device> open_device(const Library& cl, cl_device_id device, const khronos::DeviceFacts& facts,
                                             const khronos::KernelCache& cache);

}  // namespace qwick::opencl
