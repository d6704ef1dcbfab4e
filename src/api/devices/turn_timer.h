#pragma once

#include <memory>
#include <optional>

#include "formats/model_file/model_file.h"
#include "ops/backend.h"

namespace qwick {

// Estimates a turn of chat, with a prompt of 512 tokens and a reply of 128, from a few steps of a random model.
class TurnTimer {
 public:
  explicit TurnTimer(int threads);

  // It stops short, with too low a figure that is still above `limit`, once it cannot come below that.
  double seconds(std::unique_ptr<Backend> backend, std::optional<double> limit) const;

 private:
  ModelFile model_;
};

}  // namespace qwick
