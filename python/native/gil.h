#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace qwick::python {

// Releases the GIL while it lives. An interpreter that is exiting unwinds any daemon thread that asks for the GIL, and
// with nanobind's guard that aborts the process. Such a thread sleeps here instead, as it does from Python 3.14 on.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { take_gil(); }

  // Runs pending signal handlers, and then `work`, with the GIL. Ctrl-C throws from here.
  template <class Work>
  void call_python(const Work& work) {
    take_gil();
    try {
      if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
      work();
    } catch (const abi::__forced_unwind&) {
      sleep_for_ever();
    } catch (...) {
      state_ = PyEval_SaveThread();
      throw;
    }
    state_ = PyEval_SaveThread();
  }

 private:
  [[noreturn]] static void sleep_for_ever() {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }

  void take_gil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      sleep_for_ever();
    }
  }

  PyThreadState* state_;
};

}  // namespace qwick::python
