#include "models/patches.h"

#include <algorithm>
#include <array>

namespace qwick {
namespace {

struct Neighbour {
  int index;
  float weight;
};

std::array<Neighbour, 2> neighbours(int place, int places, int side) {
  const double exact = place * (side - 1.0) / (places - 1);
  const int below = static_cast<int>(exact);
  const auto beyond = static_cast<float>(exact - below);
  return {{{below, 1 - beyond}, {std::min(below + 1, side - 1), beyond}}};
}

}  // namespace

Patch patch_at(const Pixels& picture, int index) {
  const int token = index / 4;
  return {2 * (token / picture.columns()) + index / 2 % 2, 2 * (token % picture.columns()) + index % 2};
}

void read_patch(const Pixels& picture, Patch patch, std::span<float> out) {
  constexpr size_t kLine = size_t{3} * kPatchSide;
  for (size_t y = 0; y < kPatchSide; ++y) {
    const std::uint8_t* line = &picture.rgb[(patch.row * kPatchSide + y) * 3 * picture.width + patch.column * kLine];
    for (size_t i = 0; i < kLine; ++i) out[y * kLine + i] = (line[i] - 127.5F) * (1 / 127.5F);
  }
}

void add_position(std::span<const float> table, int side, const Pixels& picture, Patch patch, std::span<float> sum) {
  for (const Neighbour row : neighbours(patch.row, 2 * picture.rows(), side)) {
    for (const Neighbour column : neighbours(patch.column, 2 * picture.columns(), side)) {
      const float* embedding = &table[(row.index * side + column.index) * sum.size()];
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += row.weight * column.weight * embedding[i];
    }
  }
}

}  // namespace qwick
