#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "engine/request.h"

namespace qwick {

// Says how each of a reply's tokens is to be sampled, as its penalties and its constraint change with what it writes.
//
// A round samples the next token, and one more after each draft. The rules for those can only be guessed, since the
// constraint has not seen the drafts, so the later tokens count only if the guess has come true.
class SamplingRules {
 public:
  // The request must outlive this object.
  explicit SamplingRules(const Request& request);

  // The constraint may need more work before the next token can be drawn. catch_up() does a slice of it, and may throw.
  bool awaits_constraint() const { return request_.constraint && !request_.constraint->is_ready(); }
  void catch_up() { request_.constraint->catch_up(); }

  bool has_mask() const { return current_restriction().allowed != nullptr; }
  // Returns how many drafts the next round can use.
  int most_drafts() const;
  // Records what the constraint allows now, for use throughout the round. Calling it again in the same round changes
  // nothing.
  void begin_round();
  // Returns the rule for the token that follows the drafts. The rule's spans are valid until the next round.
  SamplingRule rule_after(std::span<const Token> drafts);

  // Adds a token to the reply. It throws if the constraint gives up.
  void accept(Token token);
  // Returns whether the rule that rule_after() guessed for this many drafts was right, now that they are accepted.
  bool was_rule_right(size_t drafts) const;

 private:
  TokenRestriction current_restriction() const;
  std::shared_ptr<const TokenMask> mask_after(std::span<const Token> drafts) const;

  const Request& request_;
  PenaltyTracker penalties_;
  int generated_ = 0;
  bool have_penalties_changed_ = false;  // whether the last token reset the penalties
  TokenRestriction restriction_;         // at the start of the round
  std::vector<Token> banned_;            // the restriction's bans, then the stop tokens, which min_tokens bans
  std::array<std::shared_ptr<const TokenMask>, 1 + kMaxDraftDepth> masks_;  // indexed by the number of preceding drafts
};

}  // namespace qwick
