#include "backends/khronos/pace.h"

#include <algorithm>
#include <chrono>

namespace qwick::khronos {

Pace::Pace()
    : clock([] { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }) {
}

double Pace::seconds_for(size_t kernel, double work) const {
  return work * (kernel < seconds_per_work_.size() ? seconds_per_work_[kernel] : kFirstSecondsPerWork);
}

void Pace::lower(const std::vector<Usage>& usage, double seconds) {
  seconds_per_work_.resize(std::max(seconds_per_work_.size(), usage.size()), kFirstSecondsPerWork);
  for (size_t kernel = 0; kernel < usage.size(); ++kernel) {
    const double work = usage[kernel].least_work;
    if (work > 0) seconds_per_work_[kernel] = std::min(seconds_per_work_[kernel], seconds / work);
  }
}

void Pace::raise(const std::vector<Usage>& usage, double factor) {
  seconds_per_work_.resize(std::max(seconds_per_work_.size(), usage.size()), kFirstSecondsPerWork);
  for (size_t kernel = 0; kernel < seconds_per_work_.size(); ++kernel) {
    const bool has_run = kernel < usage.size() && usage[kernel].has_run;
    seconds_per_work_[kernel] = std::max(kFirstSecondsPerWork, seconds_per_work_[kernel] * (has_run ? factor : 1));
  }
}

}  // namespace qwick::khronos
