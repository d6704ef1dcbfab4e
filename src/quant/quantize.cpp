#include "quant/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "quant/half.h"
#include "quant/packed_matrix.h"

namespace qwick {
namespace {

using Values = std::array<float, kBlockColumns>;

// The levels of a format, and the quick way from a number to the nearest of them.
class Grid {
 public:
  explicit Grid(Format format) {
    const int count = 1 << traits(format).bits;
    for (int code = 0; code < count; ++code) levels_[code] = level_of(format, code);
    // Levels are integers, so the nearest changes only at multiples of one half.
    for (int cell = 0, code = 0; cell < kCells; ++cell) {
      const float middle = (cell + 0.5F - kCells / 2.0F) / 2;
      while (code + 1 < count && levels_[code] + levels_[code + 1] < 2 * middle) ++code;
      cell_codes_[cell] = code;
      cell_levels_[cell] = levels_[code];
    }
    // The block's largest weight is tried at and around each end of the grid. Eight bits gain nothing from a search.
    const float low = levels_[0], high = levels_[count - 1];
    if (traits(format).bits == 8) {
      targets_ = {high};
    } else if (traits(format).bits > 4) {
      targets_ = {low, 0.97F * low, 0.94F * low, 0.91F * low};
    } else {
      targets_ = {low, 0.92F * low, 0.96F * low, 1.04F * low, 1.08F * low, high, 0.96F * high, 1.04F * high};
    }
  }

  Block quantize(const Values& values) const {
    const float largest = *std::ranges::max_element(values, {}, [](float value) { return std::abs(value); });
    Block block;
    if (std::abs(largest) > 1e-20F) {
      Values relative;
      for (int i = 0; i < kBlockColumns; ++i) relative[i] = values[i] / largest;
      Fit best;
      for (const float target : targets_) {
        const Fit trial = fit(relative, target);
        if (trial.explained > best.explained) best = trial;
      }
      block.scale = float_to_half(std::clamp(best.scale * largest, -kLargestHalf, kLargestHalf));
    }
    const float scale = half_to_float(block.scale);
    const float inverse = scale == 0 ? 0 : 1 / scale;
    for (int i = 0; i < kBlockColumns; ++i) {
      block.codes[i] = cell_codes_[cell_of(std::clamp(values[i] * inverse, -kReach, kReach))];
    }
    return block;
  }

 private:
  static constexpr int kCells = 520;
  static constexpr float kReach = 129;  // what the cells cover
  static constexpr float kLargestHalf = 65504;

  struct Fit {
    float scale = 0;
    float explained = 0;  // the part of the sum of squares that the levels account for
  };

  static int cell_of(float value) { return static_cast<int>(2 * value + kCells / 2.0F); }

  // Rounds value * target to levels, and finds their least-squares scale. The loops are shaped to vectorise.
  Fit fit(const Values& values, float target) const {
    std::array<int, kBlockColumns> cells;
    for (int i = 0; i < kBlockColumns; ++i) cells[i] = cell_of(values[i] * target);
    std::array<float, 4> products{}, squares{};
    for (int i = 0; i < kBlockColumns; i += 4) {
      for (int lane = 0; lane < 4; ++lane) {
        const float level = cell_levels_[cells[i + lane]];
        products[lane] += level * values[i + lane];
        squares[lane] += level * level;
      }
    }
    const float product = products[0] + products[1] + products[2] + products[3];
    const float scale = product / (squares[0] + squares[1] + squares[2] + squares[3]);
    return {scale, scale * product};
  }

  std::array<float, 256> levels_{};
  std::array<std::uint8_t, kCells> cell_codes_{};
  std::array<float, kCells> cell_levels_{};
  std::vector<float> targets_;
};

const Grid& grid_of(Format format) {
  static const std::array<Grid, 5> grids = {Grid(Format::kTable4), Grid(Format::kLinear4), Grid(Format::kLinear5),
                                            Grid(Format::kLinear6), Grid(Format::kLinear8)};
  QWICK_ASSERT(format >= Format::kTable4 && format <= Format::kLinear8);
  return grids[static_cast<int>(format) - static_cast<int>(Format::kTable4)];
}

}  // namespace

void quantize_row(Format format, std::span<const float> values, std::span<const float> column_scales, int row,
                  std::byte* tile) {
  if (is_float(format)) {
    QWICK_ASSERT(column_scales.empty());
    pack_floats(format, values, row, tile);
    return;
  }
  const Grid& grid = grid_of(format);
  std::vector<Block> blocks(values.size() / kBlockColumns);
  for (size_t index = 0; index < blocks.size(); ++index) {
    Values block;
    const size_t first = index * kBlockColumns;
    std::copy_n(&values[first], kBlockColumns, block.begin());
    if (!column_scales.empty()) {
      for (int i = 0; i < kBlockColumns; ++i) block[i] /= column_scales[first + i];
    }
    blocks[index] = grid.quantize(block);
  }
  pack_blocks(format, blocks, row, tile);
}

}  // namespace qwick
