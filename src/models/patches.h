#pragma once

#include <span>

#include "types/pixels.h"

// A picture as the vision tower takes it: token by token, and within a token its four patches, row by row.
namespace qwick {

inline constexpr int kPatchValues = 3 * kPatchSide * kPatchSide;

struct Patch {
  int row, column;
};

Patch patch_at(const Pixels& picture, int index);

// As [y][x][channel], from -1 to 1.
void read_patch(const Pixels& picture, Patch patch, std::span<float> out);

// The table is a square of side * side embeddings, stretched so that its corners meet the picture's.
void add_position(std::span<const float> table, int side, const Pixels& picture, Patch patch, std::span<float> sum);

}  // namespace qwick
