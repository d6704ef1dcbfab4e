#pragma once

#include <span>
#include <vector>

#include "engine/penalties.h"
#include "ops/sampling.h"

namespace qwick {

// What the engine is asked for. Its caller has checked it: the prompt is not empty, its ids are in range, and it fits
// in the context together with max_tokens more.
struct Request {
  std::vector<Token> prompt;
  int max_tokens = 1;
  SamplingRule sampling;  // the engine fills in the position and the adjustments
  Penalties penalties;
  std::vector<Token> stop_tokens;
  bool use_cache = true;
  int snapshot_at = 0;  // a length of the prompt at which a later prompt is likely to branch off, or 0
  // Where to put the logits that follow each of the prompt's last few tokens. They must outlive the request.
  std::vector<std::span<float>> logits;
};

}  // namespace qwick
