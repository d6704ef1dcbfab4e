#include "cli/terminal/stop_signals.h"

#include <semaphore.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "cli/failure.h"

namespace qwick::cli {
namespace {

sem_t signals;  // the one way to wake a thread that a handler may use, short of a pipe

void handle_stop_signals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

void exit_on_stop_signal() {
  handle_stop_signals([](int /*signal*/) { _exit(kSuccess); });
}

void catch_stop_signals() {
  sem_init(&signals, 0, 0);
  handle_stop_signals([](int /*signal*/) { sem_post(&signals); });
}

bool await_stop_signal(std::chrono::milliseconds patience) {
  const std::chrono::nanoseconds end = std::chrono::system_clock::now().time_since_epoch() + patience;
  const timespec deadline = {.tv_sec = end / std::chrono::seconds(1),
                             .tv_nsec = (end % std::chrono::seconds(1)).count()};
  while (sem_timedwait(&signals, &deadline) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace qwick::cli
