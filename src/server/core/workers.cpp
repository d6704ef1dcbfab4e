#include "server/core/workers.h"

#include <system_error>
#include <utility>

#include "server/core/refusal.h"

namespace qwick::server {

void Workers::start(std::shared_ptr<Wakeup> wakeup, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  workers_.remove_if([](Worker& worker) {
    if (!worker.finished) return false;
    worker.thread.join();
    return true;
  });
  Worker& worker = workers_.emplace_back();
  worker.wakeup = std::move(wakeup);
  try {
    worker.thread = std::thread([&worker, work = std::move(work)] {
      work();
      worker.finished = true;
    });
  } catch (const std::system_error&) {
    workers_.pop_back();
    throw Refusal(429, "server_busy", "the system allows the server no more threads; try again shortly");
  }
}

void Workers::wake_all() {
  const std::lock_guard lock(mutex_);
  for (const Worker& worker : workers_) worker.wakeup->signal();
}

void Workers::join_all() {
  const std::lock_guard lock(mutex_);
  for (Worker& worker : workers_) worker.thread.join();
  workers_.clear();
}

}  // namespace qwick::server
