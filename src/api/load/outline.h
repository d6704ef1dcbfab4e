#pragma once

#include <string>

#include "api/load/plan.h"

namespace qwick {

struct OutlinedModel {
  std::string name;
  std::string weights_label;
  ModelOutline outline;
  bool is_estimate = false;  // The sizes were worked out from a config, with no look at the tensors.
};

// What the user named, as it would be converted for that device. It downloads, converts and reads no weights.
OutlinedModel outline_model(const ModelOptions& options, const DeviceOffer& device);

}  // namespace qwick
