#include "models/experts/expert_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <set>

#include "support/errors.h"
#include "support/files.h"
#include "support/system.h"

namespace qwick::test {
namespace {

// A file of random bytes, read as three layers of eight experts. The last layer's experts are twice as large.
class CachedExperts : public testing::Test {
 protected:
  static constexpr int kLayers = 3, kExperts = 8;
  static constexpr size_t kSlotBytes = 24 << 10;  // of the smaller experts

  static std::string random_bytes() {
    std::string bytes(64 + 4 * kExperts * 3 * 6144, 0);
    std::ranges::generate(bytes, [random = std::mt19937(1)]() mutable { return static_cast<char>(random()); });
    return bytes;
  }

  // With `layers` of 2, all experts have one size.
  void open(int layers, std::uint64_t bytes) {
    ExpertCache::Layers weights(layers);
    const auto* next = reinterpret_cast<const std::byte*>(file.bytes().data()) + 64;
    for (int layer = 0; layer < layers; ++layer) {
      const auto matrix = [&] {
        const PackedMatrix made = {Format::kF32, layer == 2 ? 32 : 16, 96, next};
        next += made.bytes();
        return made;
      };
      for (int expert = 0; expert < kExperts; ++expert)
        weights[layer].push_back({expert, matrix(), matrix(), matrix()});
    }
    cache.emplace(file, std::move(weights), layers, bytes);
  }

  // Takes what has been requested, compares it with the file, and returns which experts came.
  std::multiset<int> receive(int layer) {
    ExpertSource& source = cache->layer(layer);
    std::multiset<int> received;
    for (auto arrived = source.next(); !arrived.empty(); arrived = source.next()) {
      for (const ExpertWeights& each : arrived) {
        received.insert(each.expert);
        for (const auto which : {&ExpertWeights::gate, &ExpertWeights::up, &ExpertWeights::down}) {
          const PackedMatrix &actual = each.*which, &in_file = source.experts()[each.expert].*which;
          EXPECT_NE(actual.tiles, in_file.tiles);
          EXPECT_EQ(std::memcmp(actual.tiles, in_file.tiles, in_file.bytes()), 0);
        }
      }
    }
    return received;
  }

  // These two return how many experts had to be read.
  std::uint64_t use(int layer, const std::vector<int>& experts) {
    const std::uint64_t before = cache->counts().misses;
    cache->layer(layer).request(experts);
    EXPECT_EQ(receive(layer), std::multiset(experts.begin(), experts.end()));
    return cache->counts().misses - before;
  }
  std::uint64_t pass_over(int layers) {
    const std::uint64_t before = cache->counts().misses;
    for (int layer = 0; layer < layers; ++layer) {
      cache->layer(layer).request_all();
      EXPECT_EQ(receive(layer), (std::multiset{0, 1, 2, 3, 4, 5, 6, 7}));
    }
    return cache->counts().misses - before;
  }

  const TemporaryFolder folder;
  const std::string contents = random_bytes();
  const std::filesystem::path path = (write_file(folder / "experts", contents), folder / "experts");
  const MappedFile file{path};
  std::optional<ExpertCache> cache;
};

TEST_F(CachedExperts, EveryRequestGetsItsExpertsOnceWhateverWasLeftUnfinished) {
  std::mt19937 random(2);
  for (const size_t slots : {0, 5, 13, 100}) {
    open(kLayers, slots * kSlotBytes);
    EXPECT_LE(cache->counts().cache_bytes, std::max<size_t>(slots + 2, 6) * kSlotBytes);
    for (int round = 0; round < 300; ++round) {
      const int layer = static_cast<int>(random() % kLayers);
      std::vector<int> experts(kExperts);
      std::iota(experts.begin(), experts.end(), 0);
      std::ranges::shuffle(experts, random);
      experts.resize(1 + random() % kExperts);
      if (const auto kind = random() % 6; kind < 2) {
        kind == 0 ? cache->layer(layer).request(experts) : cache->layer(layer).request_all();
        if (random() % 2 == 0) cache->layer(layer).next();
      } else if (kind == 5) {
        cache->layer(0).request(experts);
        cache->layer(1).expect(std::span(experts).last(1 + random() % experts.size()));
        EXPECT_EQ(receive(0), std::multiset(experts.begin(), experts.end()));
        if (random() % 4 > 0) use(1, {static_cast<int>(random() % 4), 4, 5});
      } else if (kind == 2) {
        pass_over(layer + 1);
      } else {
        use(layer, experts);
      }
    }
  }
}

TEST_F(CachedExperts, TheLeastRecentlyUsedMakesRoom) {
  open(2, 3 * kSlotBytes);
  for (const int expert : {0, 1, 2}) EXPECT_EQ(use(0, {expert}), 1);
  EXPECT_EQ(use(0, {0}), 0);
  EXPECT_EQ(use(1, {0}), 1);
  EXPECT_EQ(use(0, {0, 2}), 0);
  EXPECT_EQ(use(0, {1}), 1);
  EXPECT_EQ(cache->counts().hits, 3);
  EXPECT_GE(cache->counts().bytes_read, 5 * 3 * 6144);
}

TEST_F(CachedExperts, ALongStepReadsEachAtMostOnceAndKeepsWhatDecodingFavours) {
  open(2, 12 * kSlotBytes);
  use(1, {5, 6});
  EXPECT_EQ(pass_over(2), 14);
  EXPECT_EQ(use(1, {5, 6}), 0);
  EXPECT_LT(pass_over(2), 14) << "A cache that is smaller than the model still keeps a part of it.";
}

TEST_F(CachedExperts, TheNextLayerIsReadBeforeItIsRequested) {
  open(2, 16 * kSlotBytes);
  EXPECT_EQ(pass_over(1), 16);
  while (cache->counts().bytes_read < 16 * 3 * 6144) std::this_thread::yield();
}

TEST_F(CachedExperts, AGuessIsReadOnceAndAWrongOneIsNotReturned) {
  open(2, 16 * kSlotBytes);
  const auto guess_and_use = [&](int guess, int used) {
    cache->layer(0).request({});
    cache->layer(1).expect(std::vector{guess});
    receive(0);
    EXPECT_EQ(use(1, {used}), 1);
    use(0, {});
  };
  guess_and_use(3, 3);
  EXPECT_LT(cache->counts().bytes_read, 2 * 3 * 6144);
  EXPECT_EQ(cache->counts().bytes_wasted, 0);
  guess_and_use(4, 5);
  EXPECT_GE(cache->counts().bytes_wasted, 3 * 6144);
  EXPECT_EQ(use(1, {4}), 0);
}

TEST_F(CachedExperts, AFailedReadIsReportedAndTriedAgainAndAChangedFileIsReadAgain) {
  if (kIsWindows) GTEST_SKIP() << "Windows lets no one cut a mapped file short";
  open(2, 8 * kSlotBytes);
  use(0, {1});
  std::filesystem::resize_file(path, 100'000);
  for (const bool for_all : {false, true}) {
    for_all ? cache->layer(1).request_all() : cache->layer(1).request(std::vector{3, 4});
    EXPECT_TRUE(fails_with(ErrorKind::kIo, "an expert could not be loaded: cannot read", [&] { receive(1); }));
  }
  File::open_to_write(path).write(0, std::as_bytes(std::span(contents)));
  EXPECT_EQ(use(1, {3, 4}), 2);
  EXPECT_EQ(use(0, {1}), 1);
  pass_over(2);
}

}  // namespace
}  // namespace qwick::test
