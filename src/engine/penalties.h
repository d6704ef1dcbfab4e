#pragma once

#include <array>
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
  // What adding each of these would make of its token's adjustment. Calls share one buffer, so each of a step's must be
  // for a start of the same drafts.
  std::span<const LogitAdjustment> preview(std::span<const Token> drafts);

 private:
  bool follows_the_reply() const;
  LogitAdjustment adjustment_after(Token token, int uses) const;
  size_t find_or_add(Token token);

  Penalties penalties_;
  std::vector<LogitAdjustment> adjustments_;  // sorted by token
  std::vector<int> reply_counts_;             // beside them
  std::array<LogitAdjustment, kMaxDraftDepth> preview_{};
};

}  // namespace qwick
