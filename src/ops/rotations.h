#pragma once

#include <span>
#include <vector>

#include "ops/batch.h"
#include "ops/operations.h"

namespace qwick {

// Fills `rotations` with, for each position, the cosines of all rotary pairs and then their sines.
void compute_rotations(const Rotary& rotary, std::span<const Position> positions, std::vector<float>& rotations);

}  // namespace qwick
