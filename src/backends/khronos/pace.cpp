#include "backends/khronos/pace.h"

#include <algorithm>
#include <chrono>

namespace qwick::khronos {

Pace::Pace()
    : clock([] { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }) {
}

// The fastest kernel says something about a new one, which spares a large GPU many waits. But a compiler may have made
// a bad job of the new one, so the guess stays cautious on any GPU.
double Pace::guess() const {
  constexpr double kSlowdown = 32, kLeast = 1 / 4e9;
  return std::clamp(kSlowdown * least_seconds_per_work_, kLeast, kFirstSecondsPerWork);
}

double Pace::seconds_for(size_t kernel, double work) const {
  return work * (kernel < seconds_per_work_.size() ? seconds_per_work_[kernel].value_or(guess()) : guess());
}

void Pace::lower(const std::vector<Usage>& usage, double seconds) {
  seconds_per_work_.resize(std::max(seconds_per_work_.size(), usage.size()));
  for (size_t kernel = 0; kernel < usage.size(); ++kernel) {
    const double work = usage[kernel].least_work;
    if (work == 0) continue;
    seconds_per_work_[kernel] = std::min(seconds_for(kernel, 1), seconds / work);
    least_seconds_per_work_ = std::min(least_seconds_per_work_, seconds / work);
  }
}

void Pace::raise(const std::vector<Usage>& usage, double factor) {
  seconds_per_work_.resize(std::max(seconds_per_work_.size(), usage.size()));
  for (size_t kernel = 0; kernel < seconds_per_work_.size(); ++kernel) {
    const bool has_run = kernel < usage.size() && usage[kernel].has_run;
    const double raised = seconds_for(kernel, has_run ? factor : 1);
    seconds_per_work_[kernel] = raised > kFirstSecondsPerWork ? std::optional(raised) : std::nullopt;
  }
  least_seconds_per_work_ = kUnknown;
}

}  // namespace qwick::khronos
