#include "engine/token_stream.h"

#include <utility>

#include "base/error.h"

namespace qwick {

void TokenStream::push(const Event& event) {
  {
    const std::lock_guard lock(mutex_);
    QWICK_ASSERT(events_.size() < events_.capacity());
    events_.push_back(event);
  }
  changed_.notify_one();
}

void TokenStream::fail(std::exception_ptr failure) {
  {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
  }
  changed_.notify_one();
}

const TokenStream::Event* TokenStream::next(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return read_ < events_.size() || failure_; });
  if (read_ < events_.size()) return &events_[read_++];
  if (failure_) std::rethrow_exception(failure_);
  return nullptr;
}

}  // namespace qwick
