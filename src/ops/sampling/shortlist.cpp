#include "ops/sampling/shortlist.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "quant/format.h"

namespace qwick {
namespace {

int tiles_to_choose(int tiles, Scoring scoring) {
  const int for_two_stages = std::clamp(tiles / 12, 2 * kTwoStageTopK, 512);
  return std::min(tiles, scoring == Scoring::kDraft ? for_two_stages / 4 : for_two_stages);
}

constexpr std::uint32_t kWholeTile = (1U << kTileRows) - 1;

// Returns the best score in a tile, among the rows whose bits are set in `rows`.
float peak_of(std::span<const float> scores, size_t tile, std::uint32_t rows) {
  float peak = -std::numeric_limits<float>::infinity();
  for (; rows != 0; rows &= rows - 1) {
    const size_t token = tile * kTileRows + std::countr_zero(rows);
    if (token < scores.size()) peak = std::max(peak, scores[token]);
  }
  return peak;
}

// Maps a float to an integer key that sorts in the same order. Unlike the floats, the keys also order NaNs.
std::uint32_t key_of(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return bits ^ (bits >> 31 != 0 ? ~0U : 1U << 31);
}

}  // namespace

std::span<const int> Shortlist::choose(std::span<float> scores, std::span<float> peaks, const Batch::Output& output) {
  const TokenMask* mask = output.rule.restriction.allowed.get();
  editor_.apply(scores, output.rule);
  for (const LogitEditor::Original& changed : editor_.originals()) {
    peaks[changed.token / kTileRows] = peak_of(scores, changed.token / kTileRows, kWholeTile);
  }
  for (size_t tile = 0; mask != nullptr && tile < peaks.size(); ++tile) {
    const size_t first = tile * kTileRows;
    const std::uint32_t rows = mask->word(first / TokenMask::kWordBits) >> first % TokenMask::kWordBits & kWholeTile;
    if (rows != kWholeTile) peaks[tile] = peak_of(scores, tile, rows);
  }
  editor_.undo(scores);

  // A radix selection: each digit of the lowest chosen key comes from a histogram of the keys that are still in doubt.
  int wanted = tiles_to_choose(static_cast<int>(peaks.size()), output.scoring);
  keys_.resize(peaks.size());
  std::ranges::transform(peaks, keys_.begin(), key_of);
  std::uint32_t lowest = 0;
  for (int shift = 21; shift >= -1; shift -= 11) {
    constexpr std::uint32_t kDigits = 1 << 11;
    const auto digit_of = [at = std::max(shift, 0)](std::uint32_t key) { return key >> at & (kDigits - 1); };
    std::array<int, kDigits> counts{};
    for (const std::uint32_t key : keys_) ++counts[digit_of(key)];
    std::uint32_t digit = kDigits - 1;
    while (counts[digit] < wanted) wanted -= counts[digit--];
    std::erase_if(keys_, [&](std::uint32_t key) { return digit_of(key) != digit; });
    lowest = keys_.front();
  }

  tiles_.clear();
  tiles_.reserve(peaks.size());
  for (int tile = 0; tile < std::ssize(peaks); ++tile) {
    const std::uint32_t key = key_of(peaks[tile]);
    if (key > lowest || (key == lowest && wanted-- > 0)) tiles_.push_back(tile);
  }
  return tiles_;
}

}  // namespace qwick
