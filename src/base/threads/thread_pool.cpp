#include "base/threads/thread_pool.h"

#include <chrono>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/os/processor.h"

namespace qwick {
namespace {

// Workers spin for longer than the serial stretches of a step, but not so long that idling burns a container's CPU
// quota.
constexpr std::chrono::microseconds kSpinTime{1000};

// Returns once the value differs from `old`.
template <class T>
void await_change(const std::atomic<T>& value, T old) {
  constexpr int kSpinsPerYield = 256;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < kSpinsPerYield; ++spin) {
      if (value.load(std::memory_order_acquire) != old) return;
      relax_processor();
    }
    std::this_thread::yield();  // the awaited thread may need this very core
  } while (std::chrono::steady_clock::now() < deadline);
  value.wait(old);
}

}  // namespace

ThreadPool::ThreadPool(int threads, const ThreadPlacement& placement)
    : decode_threads_(placement.decode_threads > 0 ? placement.decode_threads : threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread, cpus = placement.cpus_of(thread)] {
        const ScopedAffinity placed(cpus);
        work(thread);
      });
    }
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::kOutOfMemory, "cannot start {} threads: {}; ask for fewer", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::set_decode_threads(int threads) {
  if (decode_threads_.exchange(threads) != threads) wake(/*all=*/true);  // Some must now wait for the other counter.
}

void ThreadPool::wake(bool all) {
  ++generation_;
  generation_.notify_all();
  if (!all) return;
  ++prefill_generation_;
  prefill_generation_.notify_all();
}

void ThreadPool::stop() {
  stopping_ = true;
  wake(/*all=*/true);
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int count, const void* task, Invoke invoke) {
  const FlushDenormals flush;
  if (count <= 1 || workers_.empty()) {
    for (int index = 0; index < count; ++index) invoke(task, index, 0);
    return;
  }
  task_ = task;
  invoke_ = invoke;
  count_ = count;
  unfinished_.store(count, std::memory_order_relaxed);
  unclaimed_.store(count, std::memory_order_release);
  wake(active_size() > decode_threads_);
  take_tasks(0);
  while (const int left = unfinished_.load(std::memory_order_acquire)) await_change(unfinished_, left);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::take_tasks(int thread) {
  // A loop cannot end while one of its tasks is claimed, so the fields read after a claim belong to that loop even if
  // this thread came late.
  int finished = 0;
  for (int left = 0; (left = unclaimed_.fetch_sub(1, std::memory_order_acq_rel)) > 0; ++finished) {
    try {
      invoke_(task_, count_ - left, thread);
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }
  if (finished > 0 && unfinished_.fetch_sub(finished) == finished) unfinished_.notify_one();
}

void ThreadPool::work(int thread) {
  const FlushDenormals flush;
  for (std::uint32_t seen = 0, seen_by_prefill = 0;;) {
    thread < decode_threads_ ? await_change(generation_, seen) : await_change(prefill_generation_, seen_by_prefill);
    // The counters are read first, so that whatever changes after this point ends the next wait.
    seen = generation_;
    seen_by_prefill = prefill_generation_;
    if (stopping_) return;
    take_tasks(thread);
  }
}

}  // namespace qwick
