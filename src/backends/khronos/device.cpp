#include "backends/khronos/device.h"

#include "backends/khronos/recorder.h"
#include "base/error.h"

namespace qwick::khronos {

Pipeline Device::pipeline(const Program& program) {
  const auto known = pipelines_.find(program);
  return known != pipelines_.end() ? known->second : pipelines_.emplace(program, compile(program)).first->second;
}

void Device::run(const Submission& submission) {
  if (is_lost_) fail_to(kRunningAStep, Failure::kLost, "an earlier one failed");
  execute(submission);
}

bool Device::keeps_small_halves() {
  if (!keeps_small_halves_) {
    constexpr int kUnitsInOne = 1 << 24;  // A subnormal half's bits count these units.
    Recorder recorder(*this);
    std::array<float, 4> units{};
    const Range halves = recorder.stage(std::vector<std::uint16_t>{0x0001, 0x8001, 0x03FF, 0x83FF});
    const Range result = recorder.take(sizeof(units));
    recorder.launch({"probe_halves"}, {1, 1, 1}, {halves, result}, WidthArguments{kUnitsInOne});
    recorder.read(result, units.data());
    recorder.submit();
    keeps_small_halves_ = units == std::array<float, 4>{1, -1, 1023, -1023};
  }
  return *keeps_small_halves_;
}

void Device::fail_to(Action action, Failure failure, std::string_view status) const {
  const std::string what = fmt::format("{} could not {} ({})", describe(facts_), action.words, status);
  if (failure == Failure::kOutOfMemory) {
    fail(ErrorKind::kOutOfMemory, "{}: it is out of memory; give a lower --memory, or use a smaller model", what);
  }
  // After an error of this kind, another device may be tried.
  if (action.stage == Action::Stage::kOpening) throw_error(ErrorKind::kUnsupported, what);
  if (failure == Failure::kLost) {
    is_lost_ = true;
    fail(ErrorKind::kIo, "{}: the device was lost, as when its driver resets it; start again, or use --backend cpu",
         what);
  }
  throw_error(ErrorKind::kIo, what);
}

std::string describe(const DeviceFacts& facts) {
  constexpr std::array kKinds = {"discrete", "integrated", "software"};
  return fmt::format("{} ({}, {})", facts.name, facts.api, kKinds.at(static_cast<size_t>(facts.kind)));
}

}  // namespace qwick::khronos
