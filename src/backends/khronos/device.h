#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/khronos/kernel_cache.h"
#include "backends/khronos/pace.h"
#include "backends/khronos/programs.h"
#include "backends/khronos/tuning.h"

// All that the back end needs of Vulkan or OpenCL.
namespace qwick::khronos {

// The kinds are listed in order of preference.
enum class DeviceKind { kDiscrete, kIntegrated, kSoftware };

// Whether a device multiplies four bytes by four others in one operation.
enum class IntegerDot { kAbsent, kEmulated, kFast };

struct DeviceFacts {
  std::string api;  // as --backend names it
  std::string name;
  std::string versions;  // of the driver and of our kernels
  DeviceKind kind = DeviceKind::kSoftware;
  std::uint64_t buffer_bytes = 0;  // the most that a kernel can reach in one buffer
  int bindings = 0;
  int group_threads = 0;
  int shared_bytes = 0;
  int grid_side = 0;  // in groups
  // The sizes of subgroup that a kernel may ask for, all powers of two. They are 0 if it cannot count on any.
  int least_subgroup = 0, most_subgroup = 0;
  IntegerDot integer_dot = IntegerDot::kAbsent;
  Tuning tuning;
};

enum class Buffer : std::int32_t {};
enum class Pipeline : std::int32_t { kCopy = -1 };

// Every range that a kernel binds is aligned to this. No device may require a larger alignment.
inline constexpr size_t kRangeAlignment = 256;
inline constexpr int kMostBindings = 8, kMostArguments = 20;

struct Range {
  Buffer buffer{};
  std::uint32_t offset = 0, size = 0;

  Range part(size_t start, size_t bytes) const {
    return {buffer, offset + static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(bytes)};
  }
  bool operator==(const Range&) const = default;
};

using Grid = std::array<int, 3>;

// A kernel's launch, or a copy from the first range to the second.
struct Command {
  Pipeline pipeline = Pipeline::kCopy;
  bool waits = true;  // for the commands before it
  bool starts_part = false;
  int range_count = 0, argument_count = 0;
  std::array<Range, kMostBindings> ranges{};
  std::array<std::int32_t, kMostArguments> arguments{};
  Grid grid{};
  Grid first_group{};  // where the grid starts, if this is a piece of a launch

  bool operator==(const Command&) const = default;
};

struct Write {
  Range range;
  const void* from;
};
struct Read {
  Range range;
  void* to;
};

// The device does the writes, then the commands, and then the reads. The driver gets each part of the commands as a
// submission of its own, with no wait between them.
inline constexpr int kMostParts = 16;
struct Submission {
  std::span<const Write> writes;
  std::span<const Command> commands;
  std::span<const Read> reads;
  // The host runs this between handing the work over and waiting for it. It must neither throw nor use the device.
  std::function<void()> meanwhile;
};

enum class Failure { kOutOfMemory, kLost, kOther };

// What the driver was asked to do. The stage decides what a failure means, and the words complete "could not".
struct Action {
  enum class Stage { kOpening, kPreparing, kRunning };

  std::string_view words;
  Stage stage = Stage::kPreparing;
};
inline constexpr Action kStarting = {"start", Action::Stage::kOpening};
inline constexpr Action kRunningAStep = {"run a step", Action::Stage::kRunning};

// A Vulkan or OpenCL device. Failures throw, and only one thread at a time may use it.
class Device {
 public:
  explicit Device(DeviceFacts facts) : facts_(std::move(facts)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  const DeviceFacts& facts() const { return facts_; }
  virtual std::uint64_t free_bytes() const = 0;

  virtual Buffer allocate(size_t bytes) = 0;
  virtual void release(Buffer buffer) noexcept = 0;
  // Returns the program's pipeline, which is compiled when it is first asked for.
  Pipeline pipeline(const Program& program);
  // Hands the whole submission to the device, and waits once for it to finish.
  void run(const Submission& submission);
  // Returns whether the driver's own conversion keeps subnormal halves. The first call tries it out.
  bool keeps_small_halves();
  // All back ends on this device share what has been measured of it.
  Pace& pace() { return pace_; }

  // Throws the error for a failed call of the driver, which said `status`. Once the device is open, none of its
  // kinds blames the request.
  [[noreturn]] void fail_to(Action action, Failure failure, std::string_view status) const;
  // A loss is final, since the device's memory cannot be trusted afterwards. Any thread may call this.
  bool is_lost() const { return is_lost_; }

 protected:
  virtual Pipeline compile(const Program& program) = 0;
  virtual void execute(const Submission& submission) = 0;

 private:
  DeviceFacts facts_;
  std::map<Program, Pipeline> pipelines_;
  Pace pace_;
  std::optional<bool> keeps_small_halves_;
  mutable std::atomic<bool> is_lost_ = false;
};

// A device that has not been opened yet.
struct Adapter {
  DeviceFacts facts;
  std::function<std::shared_ptr<Device>(const DeviceFacts&, const KernelCache&)> open;
};

// Returns a description such as "Mali-G720 (opencl, integrated)".
std::string describe(const DeviceFacts& facts);

}  // namespace qwick::khronos
