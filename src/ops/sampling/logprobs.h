#pragma once

#include <span>

#include "qwick/types.h"

namespace qwick {

// Fills in the log-probability of `scores.token`, and as many alternatives as `scores.top` has room for. Of equals,
// the lower id comes first.
void score_token(std::span<const float> logits, TokenLogprobs& scores);

// Fills `best` with the highest logits and their tokens, best first.
void find_best(std::span<const float> logits, std::span<TokenLogprobs::Alternative> best);

}  // namespace qwick
