#pragma once

#include <cstddef>

#include "base/os/drivers.h"

namespace qwick::test {

// What has reached the driver through spying_loader(), and what is to go wrong there.
struct Spy {
  int submissions = 0;  // which OpenCL ends with a marker
  int flushes = 0;      // which end OpenCL's other parts
  int waits = 0;
  int recordings = 0;  // of Vulkan's command buffers
  int compiled_afresh = 0, compiled_from_cache = 0;
  bool is_out_of_memory = false, is_lost = false;
  bool is_lost_in_compiling = false, fails_to_compile = false, fails_to_start = false;
  // The driver's conversion of halves is then wrong: OpenCL's flushes subnormal ones, and Vulkan's spoils them all.
  bool loses_small_halves = false;
  // OpenCL's kernels then get Intel's subgroups, of any size, emulated in local memory.
  bool emulates_subgroups = false;
  // OpenCL's kernels then fail to compile unless the driver has a dot product of its own for them.
  bool forbids_plain_dot = false;
  // The rest are Vulkan's alone.
  int dropped_submission = 0;  // It counts from 1, and is reported as a success.
  // The only cached memory is then not coherent, and the host sees new values there only after invalidating it.
  bool lacks_coherent_cache = false;
  int cached_allocations = 0;
  size_t invalidated_bytes = 0;
};
inline Spy spy;

// Of the tested API.
Symbols spying_loader();

}  // namespace qwick::test
