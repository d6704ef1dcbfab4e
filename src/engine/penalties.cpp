#include "engine/penalties.h"

#include <algorithm>

namespace qwick {

PenaltyTracker::PenaltyTracker(const Penalties& penalties, std::span<const Token> prompt, int max_tokens)
    : penalties_{penalties.repetition, penalties.presence, penalties.frequency} {
  for (const auto& [token, bias] : penalties.bias) find_or_add(token).bias = bias;
  if (penalties.repetition != 1) {
    for (const Token token : prompt) find_or_add(token).repetition = penalties.repetition;
  }
  adjustments_.reserve(adjustments_.size() + max_tokens);
}

bool PenaltyTracker::follows_the_reply() const {
  return penalties_.repetition != 1 || penalties_.presence != 0 || penalties_.frequency != 0;
}

void PenaltyTracker::add_generated(Token token) {
  if (follows_the_reply()) ++find_or_add(token).uses;
}

void PenaltyTracker::add_to(SamplingRule& rule, std::span<const Token> drafts) const {
  rule.adjustments = adjustments_;
  rule.penalties = penalties_;
  if (follows_the_reply()) rule.drafts = drafts;
}

LogitAdjustment& PenaltyTracker::find_or_add(Token token) {
  const auto place = std::ranges::lower_bound(adjustments_, token, {}, &LogitAdjustment::token);
  return place != adjustments_.end() && place->token == token ? *place : *adjustments_.insert(place, {.token = token});
}

}  // namespace qwick
