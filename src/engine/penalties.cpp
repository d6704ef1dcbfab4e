#include "engine/penalties.h"

#include <algorithm>

namespace qwick {

PenaltyTracker::PenaltyTracker(const Penalties& penalties, std::span<const Token> prompt, int max_tokens)
    : penalties_(penalties) {
  if (penalties.repetition != 1) {
    for (const Token token : prompt) find_or_add(token);
  }
  adjustments_.reserve(adjustments_.size() + max_tokens);
  reply_counts_.reserve(adjustments_.capacity());
}

void PenaltyTracker::add_generated(Token token) {
  if (penalties_.repetition == 1 && penalties_.presence == 0 && penalties_.frequency == 0) return;
  const size_t index = find_or_add(token);
  adjustments_[index].bias = -penalties_.presence - penalties_.frequency * static_cast<float>(++reply_counts_[index]);
}

size_t PenaltyTracker::find_or_add(Token token) {
  const auto place = std::ranges::lower_bound(adjustments_, token, {}, &LogitAdjustment::token);
  const auto index = place - adjustments_.begin();
  if (place == adjustments_.end() || place->token != token) {
    adjustments_.insert(place, {.token = token, .repetition = penalties_.repetition});
    reply_counts_.insert(reply_counts_.begin() + index, 0);
  }
  return index;
}

}  // namespace qwick
