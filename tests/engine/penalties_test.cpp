#include "engine/penalties.h"

#include <gtest/gtest.h>

namespace qwick {
namespace {

using Logits = std::vector<float>;

// What becomes of logits that are all 8, for the tokens 0 to 4. The last `drafted` of the reply are only drafts.
Logits after_a_reply(const Penalties& penalties, size_t drafted = 0) {
  const std::vector<Token> reply = {3, 1, 3, 3};
  PenaltyTracker tracker(penalties, std::vector<Token>{4, 1, 4}, 4);
  for (const Token token : std::span(reply).first(reply.size() - drafted)) tracker.add_generated(token);
  SamplingRule rule;
  tracker.add_to(rule, std::span(reply).last(drafted));
  Logits logits(5, 8);
  LogitEditor().apply(logits, rule);
  return logits;
}

TEST(Penalties, NoneMeansNoWork) {
  const std::vector<Token> tokens = {1, 2};
  PenaltyTracker tracker({}, tokens, 4);
  tracker.add_generated(3);
  SamplingRule rule;
  tracker.add_to(rule, tokens);
  EXPECT_TRUE(rule.adjustments.empty() && rule.drafts.empty());
}

TEST(Penalties, RepetitionCoversThePromptToo) { EXPECT_EQ(after_a_reply({.repetition = 2}), (Logits{8, 4, 8, 4, 4})); }

TEST(Penalties, ABiasAddsToThem) {
  EXPECT_EQ(after_a_reply({.repetition = 2, .presence = 1, .bias = {{2, 3}, {3, 10}}}), (Logits{8, 3, 11, 13, 4}));
}

TEST(Penalties, PresenceCountsOnceAndFrequencyEachTimeInTheReplyAlone) {
  EXPECT_EQ(after_a_reply({.presence = 1, .frequency = 0.25F}), (Logits{8, 6.75F, 8, 6.25F, 8}));
  EXPECT_EQ(after_a_reply({.repetition = 2, .presence = 1}), (Logits{8, 3, 8, 3, 4}));
}

TEST(Penalties, DraftsCountAsTheReplyDoes) {
  const Penalties all = {.repetition = 1.3F, .presence = 0.7F, .frequency = 0.1F, .bias = {{1, 0.3F}}};
  for (size_t drafted = 1; drafted <= 4; ++drafted) EXPECT_EQ(after_a_reply(all, drafted), after_a_reply(all));
}

}  // namespace
}  // namespace qwick
