// Decoding steps that start before the one before them has been collected.

#include <gtest/gtest.h>

#include "engine/engine.h"
#include "engine/rig.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

constexpr StepLimits kChaining = {.rows = 64, .sequences = 64, .may_chain = true};

TEST(Chains, CoverAReplyAndComputeNothingBeyondItsLimit) {
  for (const int slots : {0, 4}) {
    Rig rig({.pages = 8, .slots = slots}, kChaining);
    const Tokens prompt(20, 1);
    EXPECT_EQ(rig.run({.prompt = prompt, .max_tokens = 50}), 20);
    EXPECT_EQ(rig.memory.chained_steps, 48) << "Only the prompt's step and the first after it start on an idle GPU.";
    EXPECT_EQ(rig.run({.prompt = prompt + cold_reply(prompt, 50)}), 1);
  }
}

TEST(Chains, AStopTokenLeavesTheCacheAsPlainDecodingDoesAndSparesOtherReplies) {
  const Tokens prompt(27, 1), reply = cold_reply(prompt, 12), other = {2, 3};
  for (const int slots : {0, 6}) {
    for (int length = 1; length <= 12; ++length) {
      Rig rig({.pages = 12, .slots = slots}, kChaining);
      const auto stream = rig.add({.prompt = prompt, .max_tokens = 50, .stop_tokens = {reply[length - 1]}});
      const auto beside = rig.add({.prompt = other, .max_tokens = 20});
      rig.drain();
      const Tokens said = rig.read(*stream);
      EXPECT_EQ(said, cold_reply(prompt, length));
      EXPECT_EQ(rig.read(*beside), cold_reply(other, 20));
      EXPECT_EQ(rig.run({.prompt = prompt + said + Tokens{5}}), 2);
      EXPECT_TRUE(rig.cache.is_consistent({}));
    }
  }
}

// Nothing shows beforehand that it will force each fifth token.
class SuddenConstraint final : public TokenConstraint {
 public:
  TokenRestriction restriction() const override {
    return {.forced = count_ % 5 == 4 ? std::optional<Token>(7) : std::nullopt};
  }
  void advance(Token /*token*/) override { ++count_; }

 private:
  int count_ = 0;
};

TEST(Chains, ATokenSampledUnderAWrongGuessOfTheRuleIsSampledAgain) {
  for (const int slots : {0, 4}) {
    Rig rig({.pages = 8, .slots = slots}, kChaining);
    const auto stream = rig.add({.prompt = {1}, .max_tokens = 30, .constraint = std::make_shared<SuddenConstraint>()});
    const auto beside = rig.add({.prompt = {2}, .max_tokens = 30});
    rig.drain();
    Tokens expected = {1};
    for (int i = 0; i < 30; ++i) expected.push_back(i % 5 == 4 ? 7 : TokenMemory::next_token(expected));
    EXPECT_EQ(Tokens{1} + rig.read(*stream), expected);
    EXPECT_EQ(rig.read(*beside), cold_reply({2}, 30));
    EXPECT_GT(rig.memory.chained_steps, 10);
  }
}

TEST(Chains, TakeNoMoreSequencesWithRecurrentStateThanTheDraftLogHolds) {
  for (const int count : {kMaxStepDrafts, kMaxStepDrafts + 1}) {
    Rig rig({.pages = 100, .slots = 100}, kChaining);
    for (Token token = 0; token < count; ++token) rig.add({.prompt = {token}, .max_tokens = 5});
    rig.drain();
    EXPECT_EQ(rig.memory.chained_steps, count == kMaxStepDrafts ? 3 : 0);
  }
}

TEST(Chains, GiveWayToDraftsThatPayAndToNoOthers) {
  const auto chained_steps = [](std::optional<int> depth, bool are_drafts_right) {
    Rig rig({.pages = 40, .slots = 4}, kChaining, depth);
    rig.is_draft_right = [=] { return are_drafts_right; };
    rig.run({.prompt = {1}, .max_tokens = 400});
    return rig.memory.chained_steps;
  };
  EXPECT_EQ(chained_steps(std::nullopt, true), 0);
  EXPECT_EQ(chained_steps(2, false), 0) << "The user has asked for drafts.";
  EXPECT_GT(chained_steps(std::nullopt, false), 200);
}

class ChainingEngine : public testing::Test {
 protected:
  Tokens read(TokenStream& stream, int count) {
    Tokens tokens;
    while (std::ssize(tokens) < count) tokens.push_back(stream.next(std::chrono::hours(1))->token);
    return tokens;
  }

  TokenMemory memory;
  PrefixCache cache{memory, {.pages = 40, .slots = 4}};
  std::function<void(const Batch&)> on_start = [](const Batch& /*batch*/) {}, on_collect = on_start;
  Engine engine{[this](const Batch& batch) {
                  on_start(batch);
                  memory.forward(batch);
                },
                cache,
                {.limits = kChaining, .collect = [this](const Batch& batch) {
                   on_collect(batch);
                   memory.collect(batch);
                 }}};
};

TEST_F(ChainingEngine, AdmitsAnArrivalAfterTheStepsThatAreUnderWay) {
  std::shared_ptr<TokenStream> late;
  int longest = 0;
  on_start = [&](const Batch& batch) {
    if (batch.link == 10 && !late) late = engine.submit(Request{.prompt = {2}, .max_tokens = 3});
    if (late && !late->start()) longest = std::max(longest, batch.link.value_or(0));
  };
  const auto stream = engine.submit(Request{.prompt = {1}, .max_tokens = 100});
  EXPECT_EQ(read(*stream, 100), cold_reply({1}, 100));
  EXPECT_EQ(read(*late, 3), cold_reply({2}, 3));
  EXPECT_EQ(longest, 10);
}

TEST_F(ChainingEngine, AFailureOnEitherSideEndsOnlyTheRequestsOfTheChain) {
  for (auto* hook : {&on_start, &on_collect}) {
    *hook = [](const Batch& batch) {
      if (batch.link == 10) throw Error(ErrorKind::kIo, "broken");
    };
    const auto stream = engine.submit(Request{.prompt = {1}, .max_tokens = 100});
    EXPECT_TRUE(fails_with(ErrorKind::kIo, "broken", [&] { read(*stream, 100); }));
    *hook = [](const Batch& /*batch*/) {};
    EXPECT_EQ(read(*engine.submit(Request{.prompt = {1}, .max_tokens = 30}), 30), cold_reply({1}, 30));
  }
}

}  // namespace
}  // namespace qwick::test
