#include "base/os/signals.h"

#include <semaphore.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>

namespace qwick {
namespace {

std::atomic<bool> was_interrupted = false;
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler sets it");

// Short of a pipe, a semaphore is the one way in which a handler may wake a thread.
sem_t stop_signals;

void handle_stop_signals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

struct InterruptCatcher::EarlierAction {
  struct sigaction action;
};

InterruptCatcher::InterruptCatcher() : earlier_(std::make_unique<EarlierAction>()) {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { was_interrupted = true; };
  sigaction(SIGINT, &action, &earlier_->action);
}

InterruptCatcher::~InterruptCatcher() { sigaction(SIGINT, &earlier_->action, nullptr); }

std::atomic<bool>& InterruptCatcher::flag() { return was_interrupted; }

void exit_on_stop_signal() {
  handle_stop_signals([](int /*signal*/) { _exit(EXIT_SUCCESS); });
}

void catch_stop_signals() {
  sem_init(&stop_signals, 0, 0);
  handle_stop_signals([](int /*signal*/) { sem_post(&stop_signals); });
}

bool await_stop_signal(std::chrono::milliseconds patience) {
  const std::chrono::nanoseconds end = std::chrono::system_clock::now().time_since_epoch() + patience;
  const timespec deadline = {.tv_sec = end / std::chrono::seconds(1),
                             .tv_nsec = (end % std::chrono::seconds(1)).count()};
  while (sem_timedwait(&stop_signals, &deadline) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace qwick
