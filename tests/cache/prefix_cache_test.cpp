#include "cache/prefix_cache.h"

#include <gtest/gtest.h>

#include <numeric>

#include "support/token_memory.h"

namespace qwick::test {
namespace {

std::vector<Token> counting(Token first, int count) {
  std::vector<Token> tokens(count);
  std::iota(tokens.begin(), tokens.end(), first);
  return tokens;
}

void store(PrefixCache& cache, const std::vector<Token>& tokens) {
  Lease lease;
  ASSERT_TRUE(cache.make_room(lease, static_cast<int>(tokens.size())));
  lease.length = static_cast<int>(tokens.size());
  cache.remember(lease, tokens);
  cache.release(lease);
}

int reusable(PrefixCache& cache, const std::vector<Token>& tokens) {
  Lease lease = cache.resume(tokens);
  const int length = lease.length;
  cache.release(lease);
  return length;
}

TEST(PrefixCache, KeysAndValuesAreReusedUpToTheExactToken) {
  TokenMemory memory;
  PrefixCache cache(memory, 8, 0);
  store(cache, counting(0, 70));
  std::vector<Token> edited = counting(0, 90);
  EXPECT_EQ(reusable(cache, edited), 70);
  edited[45] = 999;
  EXPECT_EQ(reusable(cache, edited), 45);
}

TEST(PrefixCache, RecurrentStateIsReusedOnlyWhereItWasSaved) {
  TokenMemory memory;
  PrefixCache cache(memory, 8, 3);
  store(cache, counting(0, 20));
  store(cache, counting(0, 70));
  EXPECT_EQ(reusable(cache, counting(0, 90)), 70);
  EXPECT_EQ(reusable(cache, counting(0, 69)), 20);
  EXPECT_EQ(reusable(cache, counting(0, 19)), 0);
}

TEST(PrefixCache, TheLeastRecentlyUsedGoesFirst) {
  TokenMemory memory;
  PrefixCache cache(memory, 2, 0);
  store(cache, counting(100, 10));
  store(cache, counting(200, 10));
  EXPECT_EQ(reusable(cache, counting(100, 10)), 10);
  store(cache, counting(300, 10));
  EXPECT_EQ(reusable(cache, counting(100, 10)), 10);
  EXPECT_EQ(reusable(cache, counting(200, 10)), 0);
}

TEST(PrefixCache, WithNoRoomForACopyTheLeaseTakesTheOriginal) {
  TokenMemory memory;
  PrefixCache cache(memory, 1, 1);
  store(cache, counting(0, 10));
  Lease lease = cache.resume(counting(0, 12)), other;
  EXPECT_TRUE(cache.make_room(lease, 2));
  EXPECT_EQ(lease.length, 10);
  EXPECT_FALSE(cache.make_room(other, 1));
  EXPECT_TRUE(cache.is_consistent(std::array<const Lease*, 2>{&lease, &other}));
  EXPECT_FALSE(cache.is_consistent({}));
}

}  // namespace
}  // namespace qwick::test
