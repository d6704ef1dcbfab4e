#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "engine/scheduler.h"
#include "models/decoder.h"

namespace qwick {

// The step loop, on a thread of its own. Requests from any thread meet in its scheduler.
class Engine {
 public:
  Engine(const Decoder& decoder, PrefixCache& cache, int max_rows);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  std::shared_ptr<TokenStream> submit(Request request);

 private:
  void run();
  bool admit();

  const Decoder& decoder_;
  Scheduler scheduler_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::pair<Request, std::shared_ptr<TokenStream>>> arrivals_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace qwick
