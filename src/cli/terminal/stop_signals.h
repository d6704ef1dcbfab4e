#pragma once

#include <chrono>

// SIGTERM and SIGINT, for a command that runs until it gets one.
namespace qwick::cli {

// From now on either ends the process at once, with success.
void exit_on_stop_signal();

// From now on they are kept for await_stop_signal(), which says whether one came in time.
void catch_stop_signals();
bool await_stop_signal(std::chrono::milliseconds patience);

}  // namespace qwick::cli
