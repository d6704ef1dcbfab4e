#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "quant/quantize.h"

namespace qwick {
namespace {

constexpr int kPasses = 3;
constexpr int kBands = 16;  // fixed, so that the order of the sums does not follow the thread count
// Keeps a dead or huge column from pushing the input, or the weights, out of range.
constexpr float kLargestScale = 16;

// Adds each column's squares to `energy`, after dividing by the column scales and bringing each row to unit size.
void add_energy(std::span<float> rows, std::span<const float> inverse_scales, std::span<float> energy) {
  const size_t columns = energy.size();
  for (size_t start = 0; start < rows.size(); start += columns) {
    float* row = &rows[start];
    std::array<float, kBlockColumns> sums{};
    for (size_t block = 0; block < columns; block += kBlockColumns) {
      for (int i = 0; i < kBlockColumns; ++i) {
        const float value = row[block + i] * inverse_scales[block + i];
        row[block + i] = value * value;
        sums[i] += value * value;
      }
    }
    const float total = std::accumulate(sums.begin(), sums.end(), 0.0F);
    if (!std::isnormal(total)) continue;
    const float inverse = 1 / total;
    for (size_t column = 0; column < columns; ++column) energy[column] += row[column] * inverse;
  }
}

}  // namespace

// Normalises rows and columns in turn, as SINQ does (arXiv 2509.22944). The rows' factors are not kept: block scales
// absorb them.
std::vector<float> find_column_scales(int rows, int columns, const RowReader& read, ThreadPool& pool) {
  std::vector<float> scales(columns, 1), inverse_scales(columns, 1);
  const int band_rows = (rows + kBands - 1) / kBands;
  for (int pass = 0; pass < kPasses; ++pass) {
    std::vector<std::vector<float>> energies(kBands, std::vector<float>(columns));
    pool.for_each(kBands, [&](int band, int /*thread*/) {
      std::vector<float> values;
      const int end = std::min(rows, (band + 1) * band_rows);
      for (int row = band * band_rows; row < end; row += kTileRows) {
        values.resize(static_cast<size_t>(std::min(kTileRows, end - row)) * columns);
        read(row, values);
        add_energy(values, inverse_scales, energies[band]);
      }
    });

    std::vector<double> energy(columns);
    for (const std::vector<float>& band : energies) {
      for (int column = 0; column < columns; ++column) energy[column] += band[column];
    }
    const double mean = std::accumulate(energy.begin(), energy.end(), 0.0) / columns;
    if (mean == 0) break;
    for (int column = 0; column < columns; ++column) {
      const auto scale = static_cast<float>(scales[column] * std::sqrt(energy[column] / mean));
      scales[column] = std::clamp(scale, 1 / kLargestScale, kLargestScale);
      inverse_scales[column] = 1 / scales[column];
    }
  }
  return scales;
}

// If the norm's weights were the inputs' true sizes, scaling by their square root would give the least error. They are
// only a guess at those sizes, and half that exponent does best on trained models.
void favour_amplified_columns(std::span<const float> norm_weights, std::span<float> column_scales) {
  std::vector<float> gains(norm_weights.size());
  std::ranges::transform(norm_weights, gains.begin(), [](float weight) { return std::abs(weight); });
  const auto middle = gains.begin() + std::ssize(gains) / 2;
  std::ranges::nth_element(gains, middle);
  if (!std::isnormal(*middle)) return;
  for (size_t column = 0; column < column_scales.size(); ++column) {
    const float gain = std::clamp(std::abs(norm_weights[column]) / *middle, 1 / kLargestScale, kLargestScale);
    column_scales[column] /= std::sqrt(std::sqrt(gain));
  }
}

}  // namespace qwick
