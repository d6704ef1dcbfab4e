#pragma once

#include "server/core/refusal.h"

namespace qwick::server {

// The status of the Refusal that the action throws, or 200.
template <class Action>
int status_of(const Action& action) {
  try {
    action();
  } catch (const Refusal& refusal) {
    return refusal.status();
  }
  return 200;
}

}  // namespace qwick::server
