#pragma once

#include <atomic>
#include <csignal>

namespace qwick::cli {

// While it lives, Ctrl-C sets a flag and breaks off a blocked read, instead of ending the process.
class InterruptCatcher {
 public:
  InterruptCatcher();
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher();

  static std::atomic<bool>& flag();

 private:
  struct sigaction saved_{};
};

}  // namespace qwick::cli
