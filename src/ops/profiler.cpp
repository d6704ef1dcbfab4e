#include "ops/profiler.h"

namespace qwick {

void Profiler::switch_to(std::optional<Operation> next) {
  const Clock::time_point now = Clock::now();
  if (current_) running_[static_cast<size_t>(*current_)].seconds += std::chrono::duration<double>(now - since_).count();
  current_ = next;
  since_ = now;
}

void Profiler::end_step() {
  switch_to(std::nullopt);
  const std::lock_guard lock(mutex_);
  published_ = running_;
}

std::vector<OperationProfile> Profiler::totals() const {
  const std::lock_guard lock(mutex_);
  return {published_.begin(), published_.end()};
}

}  // namespace qwick
