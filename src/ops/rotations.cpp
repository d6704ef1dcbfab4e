#include "ops/rotations.h"

#include <cmath>

namespace qwick {

void compute_rotations(const Rotary& rotary, std::span<const Position> positions, std::vector<float>& rotations) {
  const size_t pairs = rotary.frequencies.size();
  rotations.resize(2 * pairs * positions.size());
  float* out = rotations.data();
  for (const Position& position : positions) {
    for (size_t i = 0; i < pairs; ++i) {
      // The angle is computed in single precision, as it was when the models were trained.
      const float angle = rotary.frequencies[i] * static_cast<float>(position[rotary.axes[i]]);
      out[i] = std::cos(angle) * rotary.magnitude;
      out[pairs + i] = std::sin(angle) * rotary.magnitude;
    }
    out += 2 * pairs;
  }
}

}  // namespace qwick
