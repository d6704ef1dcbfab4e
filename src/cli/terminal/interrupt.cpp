#include "cli/terminal/interrupt.h"

namespace qwick::cli {
namespace {

std::atomic<bool> interrupted = false;
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler sets it");

}  // namespace

InterruptCatcher::InterruptCatcher() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  sigaction(SIGINT, &action, &saved_);
}

InterruptCatcher::~InterruptCatcher() { sigaction(SIGINT, &saved_, nullptr); }

std::atomic<bool>& InterruptCatcher::flag() { return interrupted; }

}  // namespace qwick::cli
