#pragma once

#include <condition_variable>
#include <mutex>

#include "server/core/clock.h"

namespace qwick::server {

// The one thing that a request's thread waits on. The engine, the connection and a shutdown all signal it, and the
// thread then looks at each of them.
class Wakeup {
 public:
  void signal() {
    const std::lock_guard lock(mutex_);
    signalled_ = true;
    changed_.notify_one();
  }

  // Returns at once if there has been a signal since the last wait.
  void wait_until(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return signalled_; });
    signalled_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool signalled_ = false;
};

}  // namespace qwick::server
