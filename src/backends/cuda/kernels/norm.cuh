#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/product.h"

// The RMS norm of a row, whose sums are in an order that does not depend on the size of the block. The caller must put
// a barrier between sum_squares() and norm_factor().
namespace qwick::cuda {

using EightFloats = Packet<Floats, 2>;

QWICK_DEVICE void sum_squares(const FloatInput& input, int row, float* run_sums) {
  const float* values = row_of(input.rows, row, input.width);
  for (int run = warp(); run * kNormRun < input.width; run += block_warps()) {
    float sum = 0;
    if (const int column = run * kNormRun + 8 * lane(); column < input.width) {
      const auto eight = load<EightFloats>(values + column);
      QWICK_UNROLL
      for (int i = 0; i < 8; ++i) sum = fmaf(eight.at[i / 4].at[i % 4], eight.at[i / 4].at[i % 4], sum);
    }
    sum = sum_of_lanes(sum);
    if (lane() == 0) run_sums[run] = sum;
  }
}

QWICK_DEVICE float norm_factor(const FloatInput& input, const float* run_sums) {
  float sum = 0;
  for (int run = 0; run * kNormRun < input.width; ++run) sum += run_sums[run];
  return rms_factor(sum, input.width, input.epsilon);
}

// Returns four values times `factor`, and times the norm's weights if there are any.
QWICK_DEVICE Floats weighted_four(const FloatInput& input, int row, int column, float factor) {
  Floats four = load<Floats>(row_of(input.rows, row, input.width) + column);
  QWICK_UNROLL
  for (float& value : four.at) value *= factor;
  if (input.norm == nullptr) return four;
  const Floats weights = load<Floats>(input.norm + column);
  QWICK_UNROLL
  for (int i = 0; i < 4; ++i) four.at[i] *= weights.at[i];
  return four;
}

}  // namespace qwick::cuda
