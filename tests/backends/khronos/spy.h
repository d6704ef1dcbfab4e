#pragma once

#include "base/os/drivers.h"

namespace qwick::test {

// What has reached the driver through spying_loader(), and what is to go wrong there.
struct Spy {
  int submissions = 0;  // which OpenCL ends with a marker
  int waits = 0;
  int recordings = 0;  // of Vulkan's command buffers
  int compiled_afresh = 0, compiled_from_cache = 0;
  bool is_out_of_memory = false, is_lost = false;
  bool drops_work = false;  // and reports success, as only Vulkan's drivers are known to
};
inline Spy spy;

// Of the tested API.
Symbols spying_loader();

}  // namespace qwick::test
