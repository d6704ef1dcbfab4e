#pragma once

#include "engine/scheduler.h"

namespace qwick::test {

// Puts the next step together, as the engine does.
inline const Batch& schedule(Scheduler& scheduler) {
  scheduler.plan_step();
  scheduler.draft();
  return scheduler.fill_batch();
}

}  // namespace qwick::test
