#pragma once

#include <span>

#include "types/pixels.h"

// The vision tower takes a picture token by token, and each token's four patches row by row.
namespace qwick {

inline constexpr int kPatchValues = 3 * kPatchSide * kPatchSide;

struct Patch {
  int row, column;
};

Patch patch_at(const Pixels& picture, int index);

// Writes a patch's pixels in the order [y][x][channel], scaled to lie between -1 and 1.
void read_patch(const Pixels& picture, Patch patch, std::span<float> out);

// Adds the patch's position embedding to `sum`. The table is a square of side * side embeddings, stretched so that its
// corners meet the picture's.
void add_position(std::span<const float> table, int side, const Pixels& picture, Patch patch, std::span<float> sum);

}  // namespace qwick
