#include "engine/penalties.h"

#include <algorithm>

namespace qwick {

PenaltyTracker::PenaltyTracker(const Penalties& penalties, std::span<const Token> prompt, int max_tokens)
    : penalties_(penalties) {
  for (const auto& [token, bias] : penalties.bias) adjustments_[find_or_add(token)].bias = bias;
  if (penalties.repetition != 1) {
    for (const Token token : prompt) adjustments_[find_or_add(token)].repetition = penalties.repetition;
  }
  adjustments_.reserve(adjustments_.size() + max_tokens);
  reply_counts_.reserve(adjustments_.capacity());
}

void PenaltyTracker::add_generated(Token token) {
  if (penalties_.repetition == 1 && penalties_.presence == 0 && penalties_.frequency == 0) return;
  const size_t index = find_or_add(token);
  const auto given = penalties_.bias.find(token);
  adjustments_[index].repetition = penalties_.repetition;
  adjustments_[index].bias = (given != penalties_.bias.end() ? given->second : 0) - penalties_.presence -
                             penalties_.frequency * static_cast<float>(++reply_counts_[index]);
}

size_t PenaltyTracker::find_or_add(Token token) {
  const auto place = std::ranges::lower_bound(adjustments_, token, {}, &LogitAdjustment::token);
  const auto index = place - adjustments_.begin();
  if (place == adjustments_.end() || place->token != token) {
    adjustments_.insert(place, {.token = token});
    reply_counts_.insert(reply_counts_.begin() + index, 0);
  }
  return index;
}

}  // namespace qwick
