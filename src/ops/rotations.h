#pragma once

#include <span>
#include <vector>

#include "ops/batch.h"
#include "ops/operations.h"

namespace qwick {

// For each position, the cosine of each rotary pair and then the sines.
void compute_rotations(const Rotary& rotary, std::span<const Position> positions, std::vector<float>& rotations);

}  // namespace qwick
