#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "server/core/wakeup.h"

namespace qwick::server {

// A thread for each request that uses the model, so that its handler can be straight-line code.
class Workers {
 public:
  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { join_all(); }

  // `wakeup` is what the work waits on. Throws a Refusal if the system has no thread to give.
  void start(std::shared_ptr<Wakeup> wakeup, std::function<void()> work);
  void wake_all();
  void join_all();

 private:
  struct Worker {
    std::shared_ptr<Wakeup> wakeup;
    std::thread thread;
    std::atomic<bool> finished = false;
  };

  std::mutex mutex_;
  std::list<Worker> workers_;
};

}  // namespace qwick::server
