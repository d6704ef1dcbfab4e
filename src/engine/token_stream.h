#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <vector>

#include "qwick/types.h"

namespace qwick {

// Carries a request's tokens from the engine's thread to the thread that asked for them.
class TokenStream {
 public:
  using Clock = std::chrono::steady_clock;

  struct Event {
    enum class End { kNo, kStopToken, kLength };
    Token token;
    End end;
    Clock::time_point time;
  };

  explicit TokenStream(int max_tokens) { events_.reserve(max_tokens); }

  // For the engine.
  void push(const Event& event);
  void fail(std::exception_ptr failure);
  void set_cached_tokens(int count) { cached_tokens_ = count; }
  bool cancelled() const { return cancelled_; }

  // For the reader. Returns null if no token came in time, and rethrows the engine's failure.
  const Event* next(std::chrono::milliseconds patience);
  int cached_tokens() const { return cached_tokens_; }
  void cancel() { cancelled_ = true; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Event> events_;  // never moves, since it is reserved in full
  size_t read_ = 0;
  std::exception_ptr failure_;
  std::atomic<int> cached_tokens_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace qwick
