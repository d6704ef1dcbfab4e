#include <algorithm>

#include "backends/opencl/adapters.h"
#include "backends/opencl/library.h"
#include "base/error.h"
#include "base/os/file.h"

namespace qwick::opencl {
namespace {

using khronos::Action;
using khronos::Command;
using khronos::Failure;
using khronos::kRunningAStep;
using khronos::Range;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<cl_int(Handle)>>;

Failure failure_of(cl_int status, Action action) {
  constexpr cl_int kNvidiasFault = -9999;
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
    case CL_OUT_OF_HOST_MEMORY:
      return Failure::kOutOfMemory;
    // OpenCL has no status for a lost device, and drivers choose among these.
    case CL_OUT_OF_RESOURCES:
      return action.stage == Action::Stage::kRunning ? Failure::kLost : Failure::kOutOfMemory;
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case CL_INVALID_COMMAND_QUEUE:
    case kNvidiasFault:
      return Failure::kLost;
    default:
      return Failure::kOther;
  }
}

class OpenClDevice final : public khronos::Device {
 public:
  OpenClDevice(const Library& cl, cl_device_id device, khronos::DeviceFacts device_facts, khronos::KernelCache cache)
      : Device(std::move(device_facts)), cl_(cl), device_(device), cache_(std::move(cache)) {
    context_ = make(khronos::kStarting, cl.ReleaseContext, cl.CreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue_ = make(khronos::kStarting, cl.ReleaseCommandQueue, cl.CreateCommandQueue, context_.get(), device, 0);
  }

  // OpenCL does not say what other programs have taken.
  std::uint64_t free_bytes() const override { return cl_.ask<cl_ulong>(device_, CL_DEVICE_GLOBAL_MEM_SIZE); }

  khronos::Buffer allocate(size_t bytes) override {
    buffers_.push_back(make({"allocate " + format_bytes(bytes)}, cl_.ReleaseMemObject, cl_.CreateBuffer, context_.get(),
                            CL_MEM_READ_WRITE, bytes, nullptr));
    return static_cast<khronos::Buffer>(buffers_.size() - 1);
  }

  void release(khronos::Buffer buffer) noexcept override { buffers_[static_cast<size_t>(buffer)].reset(); }

 private:
  void execute(const khronos::Submission& submission) override {
    cl_event last = nullptr;
    try {
      enqueue(submission);
      check(cl_.EnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &last), kRunningAStep);
      if (submission.meanwhile) check(cl_.Flush(queue_.get()), kRunningAStep);
    } catch (const Error&) {
      cl_.Finish(queue_.get());  // what has been queued still points into the caller's memory
      throw;
    }
    if (submission.meanwhile) submission.meanwhile();
    // Unlike clFinish(), this reports a command that has failed.
    const Owned<cl_event> owned(last, cl_.ReleaseEvent);
    check(cl_.WaitForEvents(1, &last), kRunningAStep);
  }

  void check(cl_int status, Action action) const {
    if (status != CL_SUCCESS) fail_to(action, failure_of(status, action), fmt::format("error {}", status));
  }

  template <class Handle, class Create, class... Arguments>
  Owned<Handle> make(Action action, cl_int (*destroy)(Handle), Create create, Arguments... arguments) const {
    cl_int status = CL_SUCCESS;
    Owned<Handle> made(create(arguments..., &status), destroy);
    check(status, action);
    return made;
  }

  cl_mem buffer_of(Range range) const { return buffers_[static_cast<size_t>(range.buffer)].get(); }

  void enqueue(const khronos::Submission& submission) const {
    constexpr int kCommandsPerFlush = 64;  // so that the device works while the rest are queued
    cl_command_queue queue = queue_.get();
    for (const auto& [to, from] : submission.writes) {
      check(cl_.EnqueueWriteBuffer(queue, buffer_of(to), CL_FALSE, to.offset, to.size, from, 0, nullptr, nullptr),
            kRunningAStep);
    }
    for (int count = 0; const Command& command : submission.commands) {
      if (command.starts_part) check(cl_.Flush(queue), kRunningAStep);  // A flush hands the driver a submission.
      if (command.pipeline == khronos::Pipeline::kCopy) {
        const Range from = command.ranges[0], to = command.ranges[1];
        check(cl_.EnqueueCopyBuffer(queue, buffer_of(from), buffer_of(to), from.offset, to.offset, to.size, 0, nullptr,
                                    nullptr),
              kRunningAStep);
      } else {
        launch(command);
      }
      if (++count % kCommandsPerFlush == 0) check(cl_.Flush(queue), kRunningAStep);
    }
    for (const auto& [from, to] : submission.reads) {
      check(cl_.EnqueueReadBuffer(queue, buffer_of(from), CL_FALSE, from.offset, from.size, to, 0, nullptr, nullptr),
            kRunningAStep);
    }
  }

  // A kernel takes whole buffers, then the ranges' offsets, its first group, and its arguments.
  void launch(const Command& command) const {
    cl_kernel kernel = kernels_[static_cast<size_t>(command.pipeline)].get();
    cl_uint8 offsets{};
    static_assert(std::size(offsets.s) == khronos::kMostBindings);
    for (int i = 0; i < command.range_count; ++i) {
      cl_mem buffer = buffer_of(command.ranges[i]);
      check(cl_.SetKernelArg(kernel, i, sizeof(cl_mem), static_cast<const void*>(&buffer)), kRunningAStep);
      offsets.s[i] = command.ranges[i].offset;
    }
    check(cl_.SetKernelArg(kernel, command.range_count, sizeof(offsets), &offsets), kRunningAStep);
    cl_int4 first_group{};
    std::ranges::copy(command.first_group, first_group.s);
    check(cl_.SetKernelArg(kernel, command.range_count + 1, sizeof(first_group), &first_group), kRunningAStep);
    check(cl_.SetKernelArg(kernel, command.range_count + 2, sizeof(cl_int) * command.argument_count,
                           command.arguments.data()),
          kRunningAStep);
    const std::array<size_t, 3> group = {khronos::kThreads, 1, 1};
    std::array<size_t, 3> threads{};
    for (size_t axis = 0; axis < group.size(); ++axis) threads[axis] = group[axis] * command.grid[axis];
    check(cl_.EnqueueNDRangeKernel(queue_.get(), kernel, group.size(), nullptr, threads.data(), group.data(), 0,
                                   nullptr, nullptr),
          kRunningAStep);
  }

  khronos::Pipeline compile(const khronos::Program& program) override {
    const std::string compiling = fmt::format("compile the {} kernel", program.kernel);
    const Action action = {compiling};
    std::string options = has_standard_dot(cl_, device_) ? "-cl-std=CL3.0 -w" : "-cl-std=CL1.2 -w";
    for (int id = 0; const int value : program.variant.values())
      options += fmt::format(" -DVARIANT_{}={}", id++, value);
    Owned<cl_program> built = build_binary(cache_.load(facts(), program), options);
    if (!built) {
      built = build_source(khronos::source_of(program.kernel, embedded_kernels()), options, action);
      if (cache_.is_kept()) keep(program, built.get());
    }
    kernels_.push_back(make(action, cl_.ReleaseKernel, cl_.CreateKernel, built.get(), "entry"));
    return static_cast<khronos::Pipeline>(kernels_.size() - 1);
  }

  // Returns null if there is no cached binary, or the driver rejects it.
  Owned<cl_program> build_binary(const std::string& binary, const std::string& options) const {
    if (binary.empty()) return nullptr;
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    Owned<cl_program> built(cl_.CreateProgramWithBinary(context_.get(), 1, &device_, &size, &bytes, nullptr, nullptr),
                            cl_.ReleaseProgram);
    if (built && cl_.BuildProgram(built.get(), 1, &device_, options.c_str(), nullptr, nullptr) != CL_SUCCESS)
      built.reset();
    return built;
  }

  Owned<cl_program> build_source(std::string_view source, const std::string& options, Action action) const {
    constexpr size_t kMostLogBytes = 600;
    const char* text = source.data();
    const size_t size = source.size();
    Owned<cl_program> built =
        make(action, cl_.ReleaseProgram, cl_.CreateProgramWithSource, context_.get(), 1, &text, &size);
    const cl_int status = cl_.BuildProgram(built.get(), 1, &device_, options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      const std::string log =
          read_text(std::bind_front(cl_.GetProgramBuildInfo, built.get(), device_, CL_PROGRAM_BUILD_LOG));
      fail_to(action, Failure::kOther, log.substr(0, kMostLogBytes));
    }
    check(status, action);
    return built;
  }

  void keep(const khronos::Program& program, cl_program built) const {
    size_t size = 0;
    cl_.GetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
    std::string binary(size, 0);
    char* bytes = binary.data();
    if (cl_.GetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof(bytes), static_cast<void*>(&bytes), nullptr) ==
        CL_SUCCESS) {
      cache_.save(facts(), program, binary);
    }
  }

  Library cl_;
  cl_device_id device_;
  khronos::KernelCache cache_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::vector<Owned<cl_mem>> buffers_;
  std::vector<Owned<cl_kernel>> kernels_;
};

}  // namespace

std::shared_ptr<khronos::Device> open_device(const Library& cl, cl_device_id device, const khronos::DeviceFacts& facts,
                                             const khronos::KernelCache& cache) {
  return std::make_shared<OpenClDevice>(cl, device, facts, cache);
}

}  // namespace qwick::opencl
