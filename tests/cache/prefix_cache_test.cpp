#include "cache/prefix_cache.h"

#include <gtest/gtest.h>

#include "cache/filled_cache.h"

namespace qwick::test {
namespace {

using Reason = CacheMiss::Reason;

TEST(PrefixCache, KeysAndValuesAreReusedUpToTheExactToken) {
  FilledCache filled({.pages = 8});
  filled.store(counting(0, 70));
  Tokens edited = counting(0, 90);
  EXPECT_EQ(filled.reusable(edited), 70);
  edited[45] = 999;
  EXPECT_EQ(filled.reusable(edited), 45);
  filled.store(edited);
  EXPECT_EQ(filled.reusable(counting(0, 90)), 70);
  EXPECT_EQ(filled.cache.space().held_bytes(), 5 * TokenMemory::kPageBytes);
}

TEST(PrefixCache, RecurrentStateIsReusedOnlyWhereItWasSaved) {
  FilledCache filled({.pages = 8, .slots = 3});
  filled.store(counting(0, 20));
  filled.store(counting(0, 70));
  EXPECT_EQ(filled.reusable(counting(0, 90)), 70);
  EXPECT_EQ(filled.reusable(counting(0, 69)), 20);
  EXPECT_EQ(filled.reusable(counting(0, 19)), 0);
}

TEST(PrefixCache, AGrowingConversationHoldsEachPageOnce) {
  FilledCache filled({.pages = 50, .slots = 30});
  for (int length = 5; length < 100; length += 5) filled.store(counting(0, length));
  EXPECT_EQ(filled.cache.space().held_bytes(), 3 * TokenMemory::kPageBytes + 19 * TokenMemory::kSlotBytes);
}

TEST(PrefixCache, TheLeastRecentlyUsedBranchLosesItsEndFirst) {
  FilledCache filled({.pages = 6});
  filled.store(counting(100, 64));
  filled.store(counting(200, 96));
  filled.store(counting(100, 65));
  filled.store(counting(300, 10));
  EXPECT_EQ(filled.reusable(counting(100, 65)), 65);
  EXPECT_EQ(filled.reusable(counting(200, 96)), 64);
}

TEST(PrefixCache, ALongConversationOutlastsSideRequests) {
  FilledCache filled({.pages = 40, .slots = 3});
  filled.store(counting(0, 990));
  filled.store(counting(0, 1000));
  for (int side = 1; side <= 8; ++side) filled.store(counting(2000 * side, 10));
  EXPECT_EQ(filled.reusable(counting(0, 1000)), 1000);
  // But not for ever.
  for (int side = 9; side <= 100; ++side) filled.store(counting(2000 * side, 10));
  EXPECT_EQ(filled.reusable(counting(0, 1000)), 0);
}

TEST(PrefixCache, ADemotedBranchGoesFirst) {
  FilledCache filled({.pages = 40, .slots = 3});
  filled.store(counting(5000, 10));
  filled.store(counting(0, 50));
  filled.store(counting(0, 500));
  filled.cache.demote(counting(0, 500), 50);
  filled.store(counting(6000, 10));
  EXPECT_EQ(filled.reusable(counting(5000, 10)), 10);
  EXPECT_EQ(filled.reusable(counting(0, 500)), 50);
}

TEST(PrefixCache, PagesAndSlotsShareOneBudget) {
  constexpr size_t kBudget = 6 * TokenMemory::kSlotBytes;
  FilledCache filled({.pages = 20, .slots = 6, .bytes = kBudget});
  for (const int length : {10, 600, 10}) {
    for (int i = 0; i < 4; ++i) filled.store(counting(1000 * i + length, length));
    EXPECT_EQ(filled.reusable(counting(length, length)), length == 10 ? 10 : 0);
    EXPECT_LE(filled.memory.resident_bytes(), kBudget);
  }
}

TEST(PrefixCache, AMissSaysWhy) {
  for (const int slots : {0, 1}) {
    FilledCache filled({.pages = 3, .slots = slots});
    const auto miss = [&](const Tokens& tokens) {
      return std::pair(filled.find(tokens).miss.reason, filled.find(tokens).miss.token);
    };
    EXPECT_EQ(miss(counting(0, 70)), std::pair(Reason::kNew, 0));
    filled.store(counting(0, 70));
    EXPECT_EQ(miss(counting(0, 90)), std::pair(Reason::kNone, 0));
    EXPECT_EQ(miss(counting(0, 3) + counting(500, 30)), std::pair(Reason::kNew, 0));
    EXPECT_EQ(miss(counting(0, 45) + counting(500, 30)), std::pair(Reason::kDiverged, 45));
    filled.store(counting(100, 70));
    EXPECT_EQ(miss(counting(0, 90)), std::pair(Reason::kEvicted, 70));
  }
}

TEST(PrefixCache, RecordsOfEvictedPromptsAreBounded) {
  FilledCache filled({.pages = 400});
  for (int i = 0; i < 60; ++i) filled.store(counting(i, 10000));
  EXPECT_EQ(filled.find(counting(0, 10000)).miss.reason, Reason::kNew);
  EXPECT_EQ(filled.find(counting(50, 10000)).miss.reason, Reason::kEvicted);
  EXPECT_TRUE(filled.cache.is_consistent({}));
}

TEST(PrefixCache, WithNoRoomForACopyTheLeaseTakesTheOriginal) {
  FilledCache filled({.pages = 1, .slots = 1});
  PrefixCache& cache = filled.cache;
  filled.store(counting(0, 10));
  Lease lease = cache.resume(counting(0, 10)), other;
  EXPECT_TRUE(cache.make_room(lease, 2));
  EXPECT_EQ(lease.length, 10);
  EXPECT_FALSE(cache.make_room(other, 1));
  EXPECT_TRUE(cache.is_consistent(std::array<const Lease*, 2>{&lease, &other}));
  EXPECT_FALSE(cache.is_consistent({}));
}

TEST(PrefixCache, NothingIsEvictedForWhatCannotFit) {
  FilledCache filled({.pages = 4});
  filled.store(counting(0, 64));
  Lease running, late;
  ASSERT_TRUE(filled.cache.make_room(running, 64));
  EXPECT_FALSE(filled.cache.make_room(late, 96));
  EXPECT_EQ(filled.reusable(counting(0, 64)), 64);
}

}  // namespace
}  // namespace qwick::test
