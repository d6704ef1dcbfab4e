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
  // For the token that follows these drafts.
  void add_to(SamplingRule& rule, std::span<const Token> drafts) const;

 private:
  bool follows_the_reply() const;
  LogitAdjustment& find_or_add(Token token);

  ReplyPenalties penalties_;
  std::vector<LogitAdjustment> adjustments_;  // sorted by token
};

}  // namespace qwick
