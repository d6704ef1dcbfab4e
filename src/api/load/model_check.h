#pragma once

#include "hub/hub.h"

namespace qwick {

// What a download must pass: a checkpoint before its weights are fetched, and an update before it replaces a model.
ModelChecks download_checks();

}  // namespace qwick
