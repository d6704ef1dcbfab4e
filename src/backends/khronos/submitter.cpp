#include "backends/khronos/submitter.h"

#include <algorithm>
#include <utility>

namespace qwick::khronos {
namespace {

// The light kernels and the copies share one estimate, which has the number 0.
size_t kernel_number(const Command& command, const Work& work) {
  return work.of_group > 0 ? static_cast<size_t>(command.pipeline) + 1 : 0;
}

double most_work(const Command& command, const Work& work) {
  constexpr double kOfLightGroup = 1 << 14;
  if (command.pipeline == Pipeline::kCopy) return command.ranges[0].size;
  return (work.of_group > 0 ? work.of_group : kOfLightGroup) * command.grid[0] * command.grid[1] * command.grid[2];
}

}  // namespace

void Submitter::run(const Submission& whole, std::span<const Work> work) {
  commands_ = whole.commands;
  work_ = work;
  next_ = 0;
  uncut_.clear();
  usage_.clear();
  uncounted_.clear();
  measured_seconds_ = 0;
  Submission submission = {.writes = whole.writes, .meanwhile = whole.meanwhile};
  do {
    const double estimate = fill_parts();
    submission.commands = parts_;
    if (is_finished()) submission.reads = whole.reads;
    run_and_measure(std::exchange(submission, {}), estimate);
  } while (!is_finished());
}

double Submitter::fill_parts() {
  const double most_seconds = device_.facts().tuning.submission_seconds();
  double of_part = 0, of_all = 0;
  parts_.clear();
  for (int parts = 1; !is_finished();) {
    if (uncut_.empty()) uncut_.push_back(commands_[next_++]);
    Command& piece = uncut_.back();
    const Work& work = work_[next_ - 1];
    const double seconds = device_.pace().seconds_for(kernel_number(piece, work), most_work(piece, work));
    if (seconds > most_seconds && std::ranges::max(piece.grid) > 1) {
      halve_next_piece();
      continue;
    }
    if (of_part + seconds > most_seconds && !parts_.empty()) {
      if (parts++ == kMostParts) break;
      piece.starts_part = true;
      of_part = 0;
    }
    of_part += seconds;
    of_all += seconds;
    count_next_piece();
    parts_.push_back(piece);
    uncut_.pop_back();
  }
  return of_all;
}

void Submitter::halve_next_piece() {
  Command first = uncut_.back();
  Command& second = uncut_.back();
  const auto axis = static_cast<size_t>(std::ranges::max_element(first.grid) - first.grid.begin());
  first.grid[axis] /= 2;
  second.grid[axis] -= first.grid[axis];
  second.first_group[axis] += first.grid[axis];
  second.waits = true;  // The halves write to the same range, which Vulkan's validation would take for a hazard.
  uncut_.push_back(first);
}

void Submitter::count_next_piece() {
  const Command& launch = commands_[next_ - 1];
  const Work& work = work_[next_ - 1];
  const size_t kernel = kernel_number(launch, work);
  usage_.resize(std::max(usage_.size(), kernel + 1));
  usage_[kernel].has_run = true;
  if (work.least_share == 1) {
    usage_[kernel].least_work += most_work(uncut_.back(), work);
    return;
  }
  // If groups differ, any one piece may have nothing to do. So such a launch counts only when its last piece runs, and
  // those that are pooled when the last of them does.
  if (uncut_.back().first_group == Grid{}) uncounted_.emplace_back(kernel, work.least_share * most_work(launch, work));
  if (uncut_.size() > 1 || work.is_pooled_with_next) return;
  for (const auto& [each, least_work] : uncounted_) usage_[each].least_work += least_work;
  uncounted_.clear();
}

void Submitter::run_and_measure(Submission submission, double estimate) {
  constexpr double kTolerance = 1.5;
  Pace& pace = device_.pace();
  const double start = pace.clock();
  // The time that the host spends on its own work does not show that the device is slow.
  double start_of_wait = start;
  const std::function<void()> meanwhile = std::exchange(submission.meanwhile, nullptr);
  if (meanwhile) {
    submission.meanwhile = [&] {
      meanwhile();
      start_of_wait = pace.clock();
    };
  }
  device_.run(submission);
  const double end = pace.clock(), waited = end - start_of_wait;

  // A short wait is mostly the driver's overhead, and is no danger either.
  if (estimate > 0 && waited > kTolerance * std::max(estimate, device_.facts().tuning.submission_seconds())) {
    pace.raise(usage_, waited / estimate);
  }
  measured_seconds_ += end - start;
  pace.lower(usage_, measured_seconds_);
  // The measurement goes on if a launch that has not been counted yet may have had some of this time.
  if (uncounted_.empty()) {
    usage_.clear();
    measured_seconds_ = 0;
  }
}

}  // namespace qwick::khronos
