#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/affinity.h"
#include "base/threads/time_sharing.h"
#include "cache/cache_file.h"
#include "engine/scheduler.h"

namespace qwick {

// The step loop, on a thread of its own. Requests from any thread meet in its scheduler.
class Engine {
 public:
  struct Options {
    StepLimits limits;
    std::optional<CacheFile> cache_file;  // read at the start, and written when idle and at the end
    std::chrono::milliseconds idle_save_delay = std::chrono::minutes(5);
    Speculation speculation;
    PictureEncoder* encoder = nullptr;  // if any request is to have pictures
    TimeSharing* cores = nullptr;       // if other engines compute on the same ones
    CpuList cpus;                       // where its thread runs; empty for anywhere
    Forward collect;                    // as Backend::collect(), if the limits allow chains
  };

  Engine(Forward forward, PrefixCache& cache, Options options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { stop(); }

  // Fails the requests that are under way, and waits for the thread. No more may be submitted.
  void stop();

  std::shared_ptr<TokenStream> submit(Request request, std::function<void()> on_ready = {});
  void submit(ReadAhead read_ahead);
  Statistics statistics() const;

 private:
  using Clock = TokenStream::Clock;

  void run();
  void wait_for_work();
  bool is_interrupted() const;
  bool admit();
  void step();
  void start_step();
  void complete_link();
  void encode_for_a_while(Clock::duration step_time);
  template <class Work>
  void with_scheduler(const Work& work) {
    const std::lock_guard lock(scheduler_mutex_);
    work();
  }
  bool is_wanted() const { return stopping_ || !arrivals_.empty() || !read_aheads_.empty(); }

  Forward forward_;
  PrefixCache& cache_;
  Options options_;

  // The engine's thread holds this while it changes what statistics() reads, and never while a model runs a step.
  mutable std::mutex scheduler_mutex_;
  Scheduler scheduler_;
  std::optional<Clock::time_point> step_start_;

  mutable std::mutex arrivals_mutex_;
  std::condition_variable arrived_;
  std::vector<std::pair<Request, std::shared_ptr<TokenStream>>> arrivals_;
  std::vector<ReadAhead> read_aheads_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace qwick
