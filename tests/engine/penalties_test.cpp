#include "engine/penalties.h"

#include <gtest/gtest.h>

#include <tuple>

namespace qwick {
namespace {

using Listed = std::vector<std::tuple<Token, float, float>>;

Listed after_a_reply(const Penalties& penalties) {
  PenaltyTracker tracker(penalties, std::vector<Token>{9, 4, 9}, 4);
  for (const Token token : {7, 4, 7, 7}) tracker.add_generated(token);
  Listed listed;
  for (const auto& [token, repetition, bias] : tracker.adjustments()) listed.emplace_back(token, repetition, bias);
  return listed;
}

TEST(Penalties, NoneMeansNoWork) { EXPECT_EQ(after_a_reply({}), Listed{}); }

TEST(Penalties, RepetitionCoversThePromptToo) {
  EXPECT_EQ(after_a_reply({.repetition = 2}), (Listed{{4, 2, 0}, {7, 2, 0}, {9, 2, 0}}));
}

TEST(Penalties, ABiasAddsToThem) {
  EXPECT_EQ(after_a_reply({.repetition = 2, .presence = 1, .bias = {{5, 3}, {7, 10}}}),
            (Listed{{4, 2, -1}, {5, 1, 3}, {7, 2, 9}, {9, 2, 0}}));
}

TEST(Penalties, PresenceCountsOnceAndFrequencyEachTimeInTheReplyAlone) {
  EXPECT_EQ(after_a_reply({.presence = 1, .frequency = 0.25F}), (Listed{{4, 1, -1.25F}, {7, 1, -1.75F}}));
  EXPECT_EQ(after_a_reply({.repetition = 2, .presence = 1}), (Listed{{4, 2, -1}, {7, 2, -1}, {9, 2, 0}}));
}

}  // namespace
}  // namespace qwick
