#include "ops/sampling/shortlist.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "quant/format.h"

namespace qwick {
namespace {

constexpr int kTiles = 600, kChosen = 50;

std::vector<int> choose(std::vector<float> scores, const SamplingRule& rule = {}) {
  std::vector<float> peaks(kTiles);
  for (size_t tile = 0; tile < kTiles; ++tile)
    peaks[tile] = std::ranges::max(std::span(scores).subspan(tile * kTileRows, kTileRows));
  Shortlist shortlist;
  const std::span<const int> tiles = shortlist.choose(scores, peaks, {.rule = rule, .scoring = Scoring::kTwoStage});
  return {tiles.begin(), tiles.end()};
}

TEST(Shortlist, IsWhatASortWouldGiveAndOfEqualsTheFirst) {
  std::mt19937 random(1);
  for (const unsigned values : {1U, 7U, 1000U, 1U << 23}) {
    std::vector<float> scores(size_t{kTiles} * kTileRows, -1e9F);
    const auto peak = [&](size_t tile) -> float& { return scores[tile * kTileRows + tile % kTileRows]; };
    for (int tile = 0; tile < kTiles; ++tile)
      peak(tile) = static_cast<float>(random() % values) / static_cast<float>(values) - 0.9F;
    std::vector<int> expected(kTiles);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::sort(expected, {}, [&](int tile) { return std::pair(-peak(tile), tile); });
    expected.resize(kChosen);
    std::ranges::sort(expected);
    EXPECT_EQ(choose(scores), expected) << values;
  }
}

TEST(Shortlist, ObeysBiasesPenaltiesAndBans) {
  std::vector<float> scores(size_t{kTiles} * kTileRows);
  for (size_t tile = 0; tile < kChosen; ++tile) scores[tile * kTileRows] = 1;
  const std::vector<LogitAdjustment> adjustments = {{.token = 0, .bias = -5}, {.token = 300 * kTileRows, .bias = 5}};
  const std::vector<Token> drafts = {399 * kTileRows};
  const std::vector<Token> banned = {kTileRows};
  const std::vector<int> tiles = choose(
      scores,
      {.adjustments = adjustments, .restriction = {.banned = banned}, .penalties = {.presence = -5}, .drafts = drafts});
  EXPECT_EQ(tiles.front(), 2);
  EXPECT_EQ(std::vector(tiles.end() - 2, tiles.end()), (std::vector{300, 399}));
}

TEST(Shortlist, SurvivesScoresThatAreNotNumbers) {
  EXPECT_EQ(choose(std::vector<float>(size_t{kTiles} * kTileRows, NAN)).size(), kChosen);
}

}  // namespace
}  // namespace qwick
