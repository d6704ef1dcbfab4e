#pragma once

#include "hub/hub.h"

namespace qwick {

// Returns the checks that a download must pass: one for a checkpoint before its weights are fetched, and one for an
// update before it replaces a model.
ModelChecks download_checks();

}  // namespace qwick
