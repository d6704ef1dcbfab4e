#include "backends/khronos/tested_device.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "backends/gpu/open_gpu.h"
#include "backends/khronos/khronos_backend.h"
#include "backends/opencl/adapters.h"
#include "backends/vulkan/adapters.h"
#include "base/os/process.h"

namespace qwick::test {
namespace {

// New memory holds NaN, where a software driver's would hold zeros.
class PoisonedDevice final : public khronos::Device {
 public:
  explicit PoisonedDevice(const khronos::Adapter& adapter)
      : PoisonedDevice(adapter.facts, adapter.open(adapter.facts, {})) {}
  PoisonedDevice(const khronos::DeviceFacts& facts, std::shared_ptr<khronos::Device> real)
      : Device(facts), real_(std::move(real)) {}

  std::uint64_t free_bytes() const override { return real_->free_bytes(); }
  khronos::Buffer allocate(size_t bytes) override {
    const std::vector<std::uint8_t> poison(bytes, 0xFF);
    const khronos::Write write = {khronos::Range{real_->allocate(bytes)}.part(0, bytes), poison.data()};
    real_->run({.writes = {&write, 1}});
    return write.range.buffer;
  }
  void release(khronos::Buffer buffer) noexcept override { real_->release(buffer); }

 private:
  khronos::Pipeline compile(const khronos::Program& program) override { return real_->pipeline(program); }
  void execute(const khronos::Submission& submission) override { real_->run(submission); }

  std::shared_ptr<khronos::Device> real_;
};

// Closes it before the drivers' own globals go.
struct SharedDevice : testing::Environment {
  void TearDown() override { device.reset(); }
  static inline std::shared_ptr<khronos::Device> device;
};

}  // namespace

const testing::Environment* const kSharedDevice = testing::AddGlobalTestEnvironment(new SharedDevice);

std::string tested_api() { return environment("QWICK_TEST_BACKEND").value_or("vulkan"); }

khronos::Adapter tested_adapter(const Symbols& loader) {
  const auto adapters = tested_api() == "vulkan" ? vulkan::list_adapters(loader) : opencl::list_adapters(loader);
  return std::ranges::min(adapters, {}, [](const khronos::Adapter& adapter) { return adapter.facts.kind; });
}

std::shared_ptr<khronos::Device> tested_device() {
  if (!SharedDevice::device) SharedDevice::device = std::make_shared<PoisonedDevice>(tested_adapter());
  return SharedDevice::device;
}

std::unique_ptr<Backend> open_gpu() { return std::make_unique<khronos::KhronosBackend>(tested_device()); }

std::shared_ptr<khronos::Device> tuned_device(std::string_view changes) {
  khronos::DeviceFacts facts = tested_device()->facts();
  facts.tuning = choose_tuning(facts, changes);
  return std::make_shared<PoisonedDevice>(facts, tested_device());
}

std::unique_ptr<Backend> open_tuned(std::string_view changes) {
  return std::make_unique<khronos::KhronosBackend>(tuned_device(changes));
}

std::unique_ptr<Backend> open_second_gpu() {
  return std::make_unique<khronos::KhronosBackend>(std::make_shared<PoisonedDevice>(tested_adapter()));
}

}  // namespace qwick::test
