#include <gtest/gtest.h>

#include <random>

#include "engine/rig.h"

namespace qwick::test {
namespace {

constexpr CacheLimits kRoom = {.pages = 400, .slots = 20};
constexpr int kTokens = 200, kRepliesEach = 5;

// Over plain decoding on the same made-up machine, whose steps take up to 15% more or less time at random.
struct Machine {
  double row_seconds;
  double draft_seconds;

  double gain(double acceptance, int streams = 1) const {
    return seconds(0, 0, streams) / seconds({}, acceptance, streams);
  }

  double seconds(std::optional<int> depth, double acceptance, int streams) const {
    std::mt19937 random(1);
    const auto uniform = [&] { return static_cast<double>(random()) * 0x1p-32; };
    Rig rig(kRoom, {64, streams}, depth);
    rig.is_draft_right = [&] { return uniform() < acceptance; };
    rig.step_seconds = [&](int rows) { return (1 + row_seconds * (rows - 1)) * (0.85 + 0.3 * uniform()); };
    rig.draft_seconds = draft_seconds;
    for (int reply = 0; reply < kRepliesEach * streams; ++reply) rig.add({.prompt = {reply}, .max_tokens = kTokens});
    rig.drain();
    return rig.now;
  }
};

constexpr Machine kWaitsForMemory = {0.05, 0.1}, kWaitsForArithmetic = {0.9, 0.3};

// Each stream learns for itself, and one that was unlucky early is given too few drafts for a while.
TEST(Speculation, ComesCloseToTheBestFixedDepth) {
  for (const double acceptance : {0.5, 0.8, 0.95}) {
    for (const Machine& machine : {kWaitsForMemory, Machine{0.3, 0.2}}) {
      for (const int streams : {1, 4}) {
        double best = machine.seconds(0, 0, streams);
        for (const int depth : {1, 2, 3, 5, 8}) best = std::min(best, machine.seconds(depth, acceptance, streams));
        EXPECT_LT(machine.seconds({}, acceptance, streams) / best, streams == 1 ? 1.08 : 1.2)
            << acceptance << " " << machine.row_seconds << " " << streams;
      }
    }
  }
}

TEST(Speculation, BacksOffWhenDraftsAreWrongOrCostMoreThanTheySave) {
  EXPECT_GT(kWaitsForMemory.gain(0), 0.97);
  EXPECT_GT(kWaitsForArithmetic.gain(0), 0.97);
  EXPECT_GT(kWaitsForArithmetic.gain(0.8), 0.97);
  EXPECT_GT(kWaitsForArithmetic.gain(0.8, 8), 0.97);
}

TEST(Speculation, ComesBackWhenDraftsGetBetter) {
  Rig rig(kRoom, {64, 1}, std::nullopt);
  rig.is_draft_right = [&] { return rig.scheduler.statistics().generated_tokens > 300; };
  rig.run({.prompt = {1}, .max_tokens = 900});
  EXPECT_GT(rig.scheduler.statistics().drafts.accepted, 400);
}

TEST(Speculation, AnEndInsideADraftLeavesTheCacheAsPlainDecodingDoes) {
  const Tokens prompt(40, 1), reply = cold_reply(prompt, 12);
  for (const int slots : {0, 4}) {
    for (int length = 1; length <= 12; ++length) {
      Rig rig({.pages = 8, .slots = slots}, {64, 1}, 5);
      const auto stream = rig.add({.prompt = prompt, .max_tokens = 50, .stop_tokens = {reply[length - 1]}});
      rig.drain();
      const Tokens said = rig.read(*stream);
      EXPECT_EQ(said, cold_reply(prompt, length));
      EXPECT_EQ(rig.run({.prompt = prompt + said + Tokens{5}}), 2);
    }
  }
}

TEST(Speculation, ASequenceThatIsSetAsideResumesAfterItsAcceptedDrafts) {
  Rig rig({.pages = 8, .slots = 4}, {64, 1});
  Statistics statistics;
  const Forward forward = [&](const Batch& batch) { rig.memory.forward(batch); };
  Sequence sequence({.prompt = {1}, .max_tokens = 20}, std::make_shared<TokenStream>(20), rig.cache, statistics,
                    forward, nullptr);
  ASSERT_TRUE(sequence.start(sequence.find_in_cache()));
  for (const int drafts : {0, 3}) {
    sequence.take_rows(1);
    sequence.take_draft_rows(DraftSource::kMtp, drafts);
    Batch batch;
    for (int level = 0; level < drafts; ++level, batch.clear()) {
      sequence.ask_for_draft(batch, level);
      rig.draft(batch);
    }
    sequence.add_to(batch);
    forward(batch);
    sequence.commit();
  }
  sequence.preempt();
  EXPECT_EQ(sequence.find_in_cache().reusable, 5);
}

TEST(Speculation, CountsItsDraftsAndGuessesNoFurtherThanTheLimit) {
  Rig rig(kRoom, {64, 1}, 3);
  rig.run({.prompt = {1}, .max_tokens = 11});  // 1 + 4 + 4 + 2
  const DraftCounts counts = rig.scheduler.statistics().drafts;
  EXPECT_EQ(std::tuple(counts.rounds, counts.made, counts.accepted), std::tuple(3, 7, 7));
}

}  // namespace
}  // namespace qwick::test
