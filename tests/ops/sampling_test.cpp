#include "ops/sampling/sampling.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "support/errors.h"

namespace qwick {
namespace {

Token sample(std::vector<float> logits, const SamplingRule& rule) { return Sampler().sample(logits, rule); }

// The definition, with a sort: the tokens that the rule allows.
std::vector<Token> allowed_tokens(const std::vector<float>& logits, const SamplingRule& rule) {
  std::vector<Token> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Token token) { return std::pair(-logits[token], token); });
  const double best = logits[order[0]];
  const auto mass = [&](Token token) { return std::exp((logits[token] - best) / rule.temperature); };
  std::erase_if(order, [&](Token token) { return mass(token) < rule.min_p; });
  if (rule.top_k > 0 && rule.top_k < std::ssize(order)) order.resize(rule.top_k);
  double wanted = 0;
  for (const Token token : order) wanted += rule.top_p * mass(token);
  size_t kept = 0;
  do {
    wanted -= mass(order[kept++]);
  } while (wanted > 0 && kept < order.size());
  order.resize(kept);
  return order;
}

TEST(Sampler, GreedyTakesTheFirstOfTheBest) { EXPECT_EQ(sample({1, 5, 2, 5}, {}), 1); }

TEST(Sampler, FollowsTheSoftmaxAtItsTemperature) {
  constexpr int kDraws = 20000;
  const std::vector<float> logits = {2, 0, 1, -3, 1.5F};
  std::vector<int> counts(logits.size());
  for (int position = 0; position < kDraws; ++position)
    ++counts[sample(logits, {.temperature = 1.5F, .position = position})];
  double total = 0;
  for (const float logit : logits) total += std::exp(logit / 1.5);
  for (size_t token = 0; token < logits.size(); ++token) {
    const double expected = kDraws * std::exp(logits[token] / 1.5) / total;
    EXPECT_NEAR(counts[token], expected, 4 * std::sqrt(expected));
  }
}

// The noise belongs to the token, so truncating must equal sampling freely from the allowed tokens alone.
TEST(Sampler, TruncatesExactlyAsASortWould) {
  std::mt19937 random(3);
  std::normal_distribution<float> normal(0, 2);
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<float> logits(1 + random() % 200);
    for (float& logit : logits) logit = trial % 2 == 0 ? normal(random) : std::round(normal(random));  // with ties
    const SamplingRule rule = {.temperature = 0.5F + static_cast<float>(random() % 40) / 10,
                               .top_k = random() % 2 == 0 ? 0 : static_cast<int>(1 + random() % 12),
                               .top_p = random() % 3 == 0 ? 1 : static_cast<float>(random() % 100) / 101.3F,
                               .min_p = random() % 3 == 0 ? static_cast<float>(random() % 100) / 101 : 0,
                               .seed = random()};
    std::vector<float> masked(logits.size(), -1e30F);
    for (const Token token : allowed_tokens(logits, rule)) masked[token] = logits[token];
    ASSERT_EQ(sample(logits, rule), sample(masked, {.temperature = rule.temperature, .seed = rule.seed})) << trial;
  }
}

TEST(Sampler, SeedAndPositionEachChangeTheNoise) {
  const std::vector<float> flat(5000);
  const Token token = sample(flat, {.temperature = 1, .seed = 1, .position = 2});
  EXPECT_EQ(sample(flat, {.temperature = 1, .seed = 1, .position = 2}), token);
  EXPECT_NE(sample(flat, {.temperature = 1, .seed = 2, .position = 2}), token);
  EXPECT_NE(sample(flat, {.temperature = 1, .seed = 1, .position = 3}), token);
  EXPECT_NE(sample(flat, {.temperature = 1, .seed = 2, .position = 1}), token);
}

TEST(Sampler, RepetitionLowersBothSignsAndBiasComesAfter) {
  // The first logit becomes 4 / 2 - 1.5 or -4 * 2, which the second one's two values lie on either side of.
  const auto winner = [](std::vector<float> logits, float bias) {
    const std::vector<LogitAdjustment> adjustments = {{0, 2, bias}};
    return sample(std::move(logits), {.adjustments = adjustments});
  };
  EXPECT_EQ(winner({4, 0.49F}, -1.5F), 0);
  EXPECT_EQ(winner({4, 0.51F}, -1.5F), 1);
  EXPECT_EQ(winner({-4, -8.01F}, 0), 0);
  EXPECT_EQ(winner({-4, -7.99F}, 0), 1);
}

TEST(Sampler, ObeysARestrictionAndLeavesTheLogitsAsTheyWere) {
  std::vector<float> logits = {1, 5, 2, 0};
  const std::vector<Token> best = {1};
  const std::vector<LogitAdjustment> adjustments = {{1, 1, 3}};
  EXPECT_EQ(sample(logits, {.restriction = {.forced = 0}}), 0);
  EXPECT_EQ(sample(logits, {.restriction = {.banned = best, .substitute = 3}}), 3);
  EXPECT_EQ(Sampler().sample(logits, {.adjustments = adjustments, .restriction = {.banned = best}}), 2);
  EXPECT_EQ(logits, (std::vector<float>{1, 5, 2, 0}));
}

TEST(Sampler, OutputThatIsNotANumberIsAnError) {
  EXPECT_TRUE(test::fails_with(ErrorKind::kBadModel, "not a number", [] { sample({NAN, NAN}, {.temperature = 1}); }));
}

}  // namespace
}  // namespace qwick
