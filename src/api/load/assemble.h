#pragma once

#include <memory>
#include <vector>

#include "api/load/locate.h"
#include "api/load/plan.h"
#include "api/runner.h"

namespace qwick {

// Builds a model once, as the plan says, on the back ends that it was made for. A GPU also runs a step, so that what it
// cannot do fails the loading and not the first request. The caller fills in what it knows of the device.
LoadedModel assemble(LocatedModel located, std::vector<std::unique_ptr<Backend>> backends, const LoadPlan& plan,
                     const ModelOptions& options, const ThreadChoice& threads);

}  // namespace qwick
