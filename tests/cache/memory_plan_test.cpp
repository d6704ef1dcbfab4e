#include "cache/memory_plan.h"

#include <gtest/gtest.h>

#include "ops/batch.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;
// About Qwen3.5-2B at four bits.
constexpr MemoryNeeds kNeeds = {.weight_bytes = 1150 * kMiB,
                                .working_bytes = 40 * kMiB,
                                .page_bytes = 384 << 10,
                                .slot_bytes = 19 * kMiB,
                                .model_context = 262144};

TEST(MemoryPlan, StaysWithinEveryBudgetAndUsesIt) {
  for (std::uint64_t budget = 1300 * kMiB; budget < 4000 * kMiB; budget += 37 * kMiB) {
    const MemoryPlan plan = plan_memory(kNeeds, {budget, ""});
    const std::uint64_t planned =
        kNeeds.weight_bytes + kNeeds.working_bytes + plan.pages * kNeeds.page_bytes + plan.slots * kNeeds.slot_bytes;
    EXPECT_LE(planned, budget - 64 * kMiB);
    EXPECT_GT(planned, budget - 65 * kMiB);
    EXPECT_GE(plan.slots, 2);
    EXPECT_GT(plan.pages, pages_for(plan.context));
  }
}

TEST(MemoryPlan, AmpleMemoryGivesTheModelsContextOrTheOneAskedFor) {
  EXPECT_EQ(plan_memory(kNeeds, {64000 * kMiB, ""}).context, 262144);
  MemoryNeeds needs = kNeeds;
  needs.wanted_context = 4001;
  needs.slot_bytes = 0;
  const MemoryPlan plan = plan_memory(needs, {64000 * kMiB, ""});
  EXPECT_EQ(plan.context, 4001);
  EXPECT_EQ(plan.slots, 0);
}

TEST(MemoryPlan, TooLittleNamesBothNumbers) {
  const auto plan = [] { plan_memory(kNeeds, {300 * kMiB, "the cgroup's limit"}); };
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "needs 1.27 GiB", plan));
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "300.0 MiB is available (the cgroup's limit)", plan));
}

TEST(MemoryPlan, AContextThatWasAskedForIsNeverShortened) {
  MemoryNeeds needs = kNeeds;
  needs.wanted_context = 100000;
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "100000 tokens", [&] { plan_memory(needs, {2000 * kMiB, ""}); }));
  needs.wanted_context = 300000;
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "262144", [&] { plan_memory(needs, {64000 * kMiB, ""}); }));
}

}  // namespace
}  // namespace qwick::test
