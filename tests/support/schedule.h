#pragma once

#include "engine/scheduler.h"

namespace qwick::test {

// Puts the next step together, as the engine does.
inline const Batch& schedule(Scheduler& scheduler) {
  scheduler.plan_step();
  scheduler.draft();
  return scheduler.fill_batch();
}

// Runs the next step up to its commit, as the engine does. It returns the step's rows.
template <class Model>
int run_step(Scheduler& scheduler, Model& model, bool may_extend_chain = true) {
  if (!scheduler.has_step_under_way()) model.forward(schedule(scheduler));
  if (scheduler.batch().link) {
    if (const Batch* next = may_extend_chain ? scheduler.extend_chain() : nullptr) model.forward(*next);
    model.collect(scheduler.batch());
  }
  return scheduler.batch().rows();
}

}  // namespace qwick::test
