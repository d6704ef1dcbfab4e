#include "ops/sampling/logprobs.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace qwick {
namespace {

using Alternative = TokenLogprobs::Alternative;

float log_sum_exp(std::span<const float> logits) {
  const float largest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return largest + static_cast<float>(std::log(sum));
}

}  // namespace

void find_best(std::span<const float> logits, std::span<Alternative> best) {
  if (best.empty()) return;
  std::ranges::fill(best, Alternative{.logprob = -std::numeric_limits<float>::infinity()});
  for (size_t token = 0; token < logits.size(); ++token) {
    if (!(logits[token] > best.back().logprob)) continue;
    const auto place = std::ranges::upper_bound(best, logits[token], std::greater(), &Alternative::logprob);
    std::move_backward(place, best.end() - 1, best.end());
    *place = {static_cast<Token>(token), logits[token]};
  }
}

void score_token(std::span<const float> logits, TokenLogprobs& scores) {
  const float normalizer = log_sum_exp(logits);
  scores.logprob = logits[scores.token] - normalizer;
  find_best(logits, scores.top);
  for (Alternative& alternative : scores.top) alternative.logprob -= normalizer;
}

}  // namespace qwick
