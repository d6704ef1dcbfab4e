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

bool PenaltyTracker::follows_the_reply() const {
  return penalties_.repetition != 1 || penalties_.presence != 0 || penalties_.frequency != 0;
}

LogitAdjustment PenaltyTracker::adjustment_after(Token token, int uses) const {
  const auto given = penalties_.bias.find(token);
  const float bias = given != penalties_.bias.end() ? given->second : 0;
  return {token, penalties_.repetition, bias - penalties_.presence - penalties_.frequency * static_cast<float>(uses)};
}

void PenaltyTracker::add_generated(Token token) {
  if (!follows_the_reply()) return;
  const size_t index = find_or_add(token);
  adjustments_[index] = adjustment_after(token, ++reply_counts_[index]);
}

std::span<const LogitAdjustment> PenaltyTracker::preview(std::span<const Token> drafts) {
  if (!follows_the_reply()) return {};
  for (size_t i = 0; i < drafts.size(); ++i) {
    const auto place = std::ranges::lower_bound(adjustments_, drafts[i], {}, &LogitAdjustment::token);
    const bool is_known = place != adjustments_.end() && place->token == drafts[i];
    const auto drafted = static_cast<int>(std::ranges::count(drafts.first(i + 1), drafts[i]));
    preview_[i] = adjustment_after(drafts[i], (is_known ? reply_counts_[place - adjustments_.begin()] : 0) + drafted);
  }
  return std::span(preview_).first(drafts.size());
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
