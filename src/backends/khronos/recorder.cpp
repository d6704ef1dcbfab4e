#include "backends/khronos/recorder.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/error.h"

namespace qwick::khronos {

void Recorder::begin() {
  clear();
  memory_.rewind();
}

void Recorder::clear() {
  staged_.clear();
  writes_.clear();
  commands_.clear();
  work_.clear();
  reads_.clear();
  next_work_ = {};
  overlaps_ = false;
}

Range Recorder::stage(std::span<const std::byte> bytes) {
  // The range includes padding, so that neighbouring lists go in one write, and a list that grows a little changes no
  // command.
  const size_t size = (bytes.size() / kRangeAlignment + 1) * kRangeAlignment;
  const Range range = memory_.take(size);
  staged_.resize(staged_.size() + size);
  std::ranges::copy(bytes, staged_.end() - static_cast<std::ptrdiff_t>(size));
  Range* last = writes_.empty() ? nullptr : &writes_.back().range;
  if (last != nullptr && last->part(last->size, size) == range) {
    last->size += size;
  } else {
    writes_.push_back({range});
  }
  return range;
}

void Recorder::write(std::span<const std::byte> bytes, Range to) {
  staged_.insert(staged_.end(), bytes.begin(), bytes.end());
  writes_.push_back({to.part(0, bytes.size())});
}

void Recorder::add_launch(const Program& program, Grid grid, std::span<const Range> ranges,
                          std::span<const std::byte> arguments) {
  const bool overlaps = std::exchange(overlaps_, false);
  const Work work = std::exchange(next_work_, {});
  if (std::ranges::min(grid) == 0) return;
  if (const int side = std::ranges::max(grid); side > device_.facts().grid_side) {
    fail(ErrorKind::kUnsupported, "{} runs up to {} work groups in a row, and the {} kernel needs {}",
         describe(device_.facts()), device_.facts().grid_side, program.kernel, side);
  }
  QWICK_ASSERT(ranges.size() <= kMostBindings && ranges[0].size > 0);
  Command command = {.pipeline = device_.pipeline(program),
                     .waits = !overlaps,
                     .range_count = static_cast<int>(ranges.size()),
                     .argument_count = static_cast<int>(arguments.size() / sizeof(std::int32_t)),
                     .grid = grid};
  std::ranges::replace_copy(ranges, command.ranges.begin(), Range{}, ranges[0]);
  std::memcpy(command.arguments.data(), arguments.data(), arguments.size());
  commands_.push_back(command);
  work_.push_back(work);
}

void Recorder::copy(Range from, Range to) {
  QWICK_ASSERT(from.size == to.size);
  commands_.push_back({.waits = !std::exchange(overlaps_, false), .range_count = 2, .ranges = {from, to}});
  work_.emplace_back();
}

void Recorder::read(Range from, void* to) { reads_.push_back({from, to}); }

void Recorder::submit(const std::function<void()>& meanwhile) {
  const std::byte* next = staged_.data();
  for (Write& write : writes_) write.from = std::exchange(next, next + write.range.size);
  Submission submission = {writes_, commands_, reads_};
  // The device still reads this step's memory when the host's work fails, so the failure has to wait for it.
  std::exception_ptr failure;
  if (meanwhile) {
    submission.meanwhile = [&] {
      try {
        meanwhile();
      } catch (...) {
        failure = std::current_exception();
      }
    };
  }
  submitter_.run(submission, work_);
  clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace qwick::khronos
