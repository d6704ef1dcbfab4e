#pragma once

#include <atomic>
#include <chrono>
#include <memory>

// These change how the whole process takes signals, so they are for the program and never for the library.
namespace qwick {

// The statuses that a shell reports for a process that Ctrl-C has ended, and for one whose reader has gone.
inline constexpr int kInterruptedStatus = 130, kBrokenPipeStatus = 141;

// While it lives, Ctrl-C sets a flag and breaks off a blocked read, instead of ending the process.
class InterruptCatcher {
 public:
  InterruptCatcher();
  ~InterruptCatcher();

  static std::atomic<bool>& flag();

 private:
  struct EarlierAction;
  std::unique_ptr<EarlierAction> earlier_;
};

// The stop signals are SIGTERM and SIGINT, or on Windows Ctrl-C, Ctrl-Break and the closing of the console. From now on
// each ends the process at once, with success.
void exit_on_stop_signal();
// From now on they are kept for await_stop_signal(), which says whether one came in time.
void catch_stop_signals();
bool await_stop_signal(std::chrono::milliseconds patience);

}  // namespace qwick
