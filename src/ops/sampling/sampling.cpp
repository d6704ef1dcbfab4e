#include "ops/sampling/sampling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "ops/sampling/noise.h"

namespace qwick {
namespace {

double gumbel_noise(std::uint64_t key, Token token) { return -std::log(-std::log(uniform_noise(key, token))); }

// Calls visit(token) in order for each logit that reaches `floor`, which the callback may raise. Few logits do, so most
// are skipped a vector at a time.
template <class Visit>
void for_each_reaching(std::span<const float> logits, const float& floor, const Visit& visit) {
  constexpr size_t kRun = 64;
  for (size_t start = 0; start < logits.size(); start += kRun) {
    if (start + kRun <= logits.size()) {
      int reaching = 0;
      for (const float logit : logits.subspan(start).first<kRun>()) reaching += logit >= floor ? 1 : 0;
      if (reaching == 0) continue;
    }
    for (size_t token = start; token < std::min(start + kRun, logits.size()); ++token) {
      if (logits[token] >= floor) visit(static_cast<Token>(token));
    }
  }
}

Token likeliest(std::span<const float> logits) {
  Token best = -1;
  float best_logit = std::numeric_limits<float>::lowest();
  for_each_reaching(logits, best_logit, [&](Token token) {
    if (logits[token] > std::exchange(best_logit, logits[token]) || best < 0) best = token;
  });
  if (best < 0 || !std::isfinite(best_logit)) fail_for_logits_that_are_not_numbers();
  return best;
}

}  // namespace

float candidate_reach(const SamplingRule& rule) {
  return rule.min_p > 0 ? std::min(-std::log(rule.min_p), kNoiseRange) : kNoiseRange;
}

void fail_for_logits_that_are_not_numbers() {
  fail(ErrorKind::kBadModel, "the model's output is not a number, so its weights are damaged; get the file again");
}

void LogitEditor::apply(std::span<float> logits, const SamplingRule& rule) {
  const auto change = [&](Token token, float logit) {
    originals_.push_back({std::exchange(logits[token], logit), token});
  };
  const auto adjust = [&](LogitAdjustment by, float logit) {
    by.uses += static_cast<int>(std::ranges::count(rule.drafts, by.token));
    change(by.token, adjust_logit(logit, by, rule.penalties));
  };
  originals_.clear();
  originals_.reserve(logits.size());
  for (const LogitAdjustment& each : rule.adjustments) adjust(each, logits[each.token]);
  for (const Token token : rule.drafts) {
    if (std::ranges::find(originals_, token, &Original::token) == originals_.end()) adjust({token}, logits[token]);
  }
  if (rule.restriction.substitute) return;
  // A banned token's logit stays finite, so that a rule which bans every token is not mistaken for a damaged model.
  for (const Token token : rule.restriction.banned) change(token, std::numeric_limits<float>::lowest());
}

void LogitEditor::undo(std::span<float> logits) const {
  std::for_each(originals_.rbegin(), originals_.rend(), [&](const Original& was) { logits[was.token] = was.logit; });
}

bool Sampler::ranks_above(const Candidate& a, const Candidate& b) {
  return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

// Takes the top_k best tokens that reach the floor. Whenever twice that many have gathered, the worse half goes and
// the floor rises, so most tokens cost one comparison.
void Sampler::gather(std::span<const float> logits, float floor, size_t top_k) {
  const auto keep_best = [&] {
    std::ranges::nth_element(candidates_, candidates_.begin() + static_cast<std::ptrdiff_t>(top_k - 1), ranks_above);
    candidates_.resize(top_k);
  };
  candidates_.clear();
  candidates_.reserve(logits.size());
  for_each_reaching(logits, floor, [&](Token token) {
    candidates_.push_back({logits[token], token});
    if (candidates_.size() < 2 * top_k) return;
    keep_best();
    floor = candidates_.back().logit;
  });
  if (candidates_.size() > top_k) keep_best();
}

// Keeps the fewest best candidates that hold top_p of the mass. A histogram finds the bin in which the cut falls, and
// only that bin is sorted.
void Sampler::keep_nucleus(float best_logit, const SamplingRule& rule) {
  constexpr int kBins = 1024;
  const auto depth = [&](const Candidate& c) { return (best_logit - c.logit) / rule.temperature; };
  const auto bin = [&](const Candidate& c) {
    return static_cast<int>(std::min(depth(c) * (kBins / kNoiseRange), kBins - 1.0F));
  };

  std::array<double, kBins> masses{};
  double total = 0;
  for (const Candidate& candidate : candidates_) {
    const float mass = std::exp(-depth(candidate));
    masses[bin(candidate)] += mass;
    total += mass;
  }
  double wanted = rule.top_p * total;
  int cut = 0;
  while (cut < kBins - 1 && masses[cut] < wanted) wanted -= masses[cut++];

  std::erase_if(candidates_, [&](const Candidate& c) { return bin(c) > cut; });
  const auto boundary = std::ranges::partition(candidates_, [&](const Candidate& c) { return bin(c) < cut; });
  std::ranges::sort(boundary, ranks_above);
  auto end = boundary.begin();
  while (end != boundary.end() && wanted > 0) wanted -= std::exp(-depth(*end++));
  candidates_.erase(end, candidates_.end());
}

// Tokens outside the mask get minus infinity, which is below a banned token's logit. The mask therefore holds even if
// all of its tokens are banned.
std::span<const float> Sampler::masked(std::span<const float> logits, const TokenMask& mask) {
  constexpr size_t kBits = TokenMask::kWordBits;
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  masked_.resize(logits.size());
  for (size_t first = 0; first < logits.size(); first += kBits) {
    const size_t count = std::min(kBits, logits.size() - first);
    const std::uint32_t word = mask.word(first / kBits);
    const bool is_mostly_allowed = std::popcount(word) > 16;
    if (is_mostly_allowed) {
      std::copy_n(&logits[first], count, &masked_[first]);
    } else {
      std::fill_n(&masked_[first], count, kNever);
    }
    for (std::uint32_t others = is_mostly_allowed ? ~word : word; others != 0; others &= others - 1) {
      const size_t token = first + std::countr_zero(others);
      if (token < logits.size()) masked_[token] = is_mostly_allowed ? kNever : logits[token];
    }
  }
  return masked_;
}

Token Sampler::sample(std::span<float> logits, const SamplingRule& rule) {
  const TokenRestriction& restriction = rule.restriction;
  if (restriction.forced) return *restriction.forced;
  editor_.apply(logits, rule);
  const Token drawn = draw(restriction.allowed ? masked(logits, *restriction.allowed) : logits, rule);
  editor_.undo(logits);
  return std::ranges::count(restriction.banned, drawn) > 0 ? restriction.substitute.value_or(drawn) : drawn;
}

Token Sampler::draw(std::span<const float> logits, const SamplingRule& rule) {
  Token winner = likeliest(logits);
  if (rule.temperature == 0) return winner;

  const float best_logit = logits[winner];
  gather(logits, best_logit - rule.temperature * candidate_reach(rule), rule.top_k > 0 ? rule.top_k : logits.size());
  if (rule.top_p < 1) keep_nucleus(best_logit, rule);

  const std::uint64_t key = noise_key(rule.seed, rule.position);
  double best_score = gumbel_noise(key, winner);
  for (const Candidate& candidate : candidates_) {
    const double score = (candidate.logit - best_logit) / rule.temperature + gumbel_noise(key, candidate.token);
    if (score > best_score) {
      best_score = score;
      winner = candidate.token;
    }
  }
  return winner;
}

}  // namespace qwick
