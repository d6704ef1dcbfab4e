#pragma once

#include <map>
#include <span>
#include <vector>

#include "ops/sampling.h"

namespace qwick {

struct Penalties {
  float repetition = 1;  // on tokens of the prompt and the reply
  float presence = 0;    // on tokens of the reply
  float frequency = 0;   // for each time that a token is in the reply
  std::map<Token, float> bias;
};

// Keeps one sequence's penalties as a short list of adjustments.
class PenaltyTracker {
 public:
  PenaltyTracker(const Penalties& penalties, std::span<const Token> prompt, int max_tokens);

  void add_generated(Token token);
  std::span<const LogitAdjustment> adjustments() const { return adjustments_; }

 private:
  size_t find_or_add(Token token);

  Penalties penalties_;
  std::vector<LogitAdjustment> adjustments_;  // sorted by token
  std::vector<int> reply_counts_;             // beside them
};

}  // namespace qwick
