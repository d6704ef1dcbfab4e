#include "base/os/signals.h"

#include <cstdlib>

#include "base/os/windows/win32.h"

// Windows calls each handler on a new thread, the last to be added first, until one says that it has dealt with the
// event.
namespace qwick {
namespace {

std::atomic<bool> was_interrupted = false;
HANDLE stop_signals = nullptr;

BOOL WINAPI note_interrupt(DWORD event) {
  if (event != CTRL_C_EVENT) return FALSE;
  was_interrupted = true;
  return TRUE;
}

// A service hears this whenever any user logs off.
bool asks_to_stop(DWORD event) { return event != CTRL_LOGOFF_EVENT; }

BOOL WINAPI exit_at_once(DWORD event) {
  if (asks_to_stop(event)) TerminateProcess(GetCurrentProcess(), EXIT_SUCCESS);
  return TRUE;
}

BOOL WINAPI note_stop(DWORD event) {
  if (asks_to_stop(event)) ReleaseSemaphore(stop_signals, 1, nullptr);
  // After these two, Windows ends the process when the handler returns, or else after some seconds.
  if (event == CTRL_CLOSE_EVENT || event == CTRL_SHUTDOWN_EVENT) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

struct InterruptCatcher::EarlierAction {};

InterruptCatcher::InterruptCatcher() { SetConsoleCtrlHandler(note_interrupt, TRUE); }

InterruptCatcher::~InterruptCatcher() { SetConsoleCtrlHandler(note_interrupt, FALSE); }

std::atomic<bool>& InterruptCatcher::flag() { return was_interrupted; }

void exit_on_stop_signal() { SetConsoleCtrlHandler(exit_at_once, TRUE); }

void catch_stop_signals() {
  stop_signals = CreateSemaphoreW(nullptr, 0, MAXLONG, nullptr);
  SetConsoleCtrlHandler(note_stop, TRUE);
}

bool await_stop_signal(std::chrono::milliseconds patience) {
  return WaitForSingleObject(stop_signals, patience.count()) == WAIT_OBJECT_0;
}

}  // namespace qwick
