#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/batch.h"

namespace qwick {

// The two-stage head's recall is tested only for this many of the best tokens, so a rule's top_k may not exceed it.
inline constexpr int kTwoStageTopK = 20;

constexpr int coarse_bits(Scoring scoring) { return scoring == Scoring::kDraft ? 1 : 2; }

// Chooses, from coarse scores, which rows of the head to score precisely. Sixteen rows of a packed matrix share their
// cache lines, so it chooses whole tiles.
class Shortlist {
 public:
  // Returns the tiles with the best scores under the output's rule, in no particular order. `peaks` holds each tile's
  // best score, and is overwritten. The result is valid until the next call.
  std::span<const int> choose(std::span<float> scores, std::span<float> peaks, const Batch::Output& output);

 private:
  LogitEditor editor_;
  std::vector<std::uint32_t> keys_;
  std::vector<int> tiles_;
};

}  // namespace qwick
