#pragma once

#include "backends/cuda/kernels/norm.cuh"
#include "backends/cuda/kernels/product.cuh"

// Turns a row of a product's input into halves.
namespace qwick::cuda {

// A rotation can make a value eight times as large, and that must still be a half.
inline constexpr float kLargestInput = 8000, kGainStep = 16;

QWICK_DEVICE int input_row(const ProductArguments& a, int result_row) {
  return a.input_rows != nullptr ? a.input_rows[result_row] : result_row;
}

// Calls write(values, column) for each eight columns, and returns the row's gain. Nearly every row fits as it is, so
// that is tried first, and `write` is called again for each larger gain that has to be tried. An infinite value ends
// the search once it has become NaN.
//
// Every thread of the block must call this, and it ends with a barrier. Warps stay whole, so `column` may lie beyond
// the row, and then the values mean nothing.
template <class Write>
QWICK_DEVICE float convert_row(const FloatInput& input, int row, int columns, float factor, const Write& write) {
  QWICK_NO_UNROLL
  for (float gain = 1;; gain *= kGainStep, factor *= 1 / kGainStep) {
    float peak = 0;
    QWICK_NO_UNROLL
    for (int first = 8 * kWarpThreads * warp(); first < columns; first += 8 * block_threads()) {
      const int column = first + 8 * lane();
      const int start = column < columns ? column : 0;
      const EightFloats values = {
          {weighted_four(input, row, start, factor), weighted_four(input, row, start + 4, factor)}};
      QWICK_UNROLL
      for (int i = 0; i < 8; ++i) peak = fmaxf(peak, fabsf(values.at[i / 4].at[i % 4]));
      write(values, column);
    }
    if (!sync_block_and_ask_any(peak > kLargestInput)) return gain;
  }
}

QWICK_DEVICE Words to_halves(const EightFloats& values) {
  Words halves;
  QWICK_UNROLL
  for (int w = 0; w < 4; ++w)
    halves.at[w] = to_halves(values.at[w / 2].at[w % 2 * 2], values.at[w / 2].at[w % 2 * 2 + 1]);
  return halves;
}

// Applies the matrix's column scales to eight inputs, and its rotation if it has one, and only then rounds them. All
// lanes of a warp must call this, with consecutive columns.
QWICK_DEVICE Words input_for(const DeviceMatrix& matrix, const EightFloats& given, int column) {
  EightFloats inputs = given;
  const auto value = [&](int i) -> float& { return inputs.at[i / 4].at[i % 4]; };
  if (matrix.column_scales != nullptr && column < matrix.columns) {
    const auto scales = load<EightFloats>(matrix.column_scales + column);
    QWICK_UNROLL
    for (int i = 0; i < 8; ++i) value(i) *= scales.at[i / 4].at[i % 4];
  }
  if (!rotates(matrix.format)) return to_halves(inputs);
  QWICK_UNROLL
  for (int distance = 1; distance < 8; distance *= 2) {
    QWICK_UNROLL
    for (int i = 0; i < 8; ++i) {
      if ((i & distance) != 0) continue;
      const float first = value(i), second = value(i + distance);
      value(i) = first + second;
      value(i + distance) = first - second;
    }
    QWICK_UNROLL
    for (int i = 0; i < 8; ++i) {
      value(i) = shuffle_xor(value(i), distance) + ((lane() & distance) == 0 ? value(i) : -value(i));
    }
  }
  QWICK_UNROLL
  for (int i = 0; i < 8; ++i) value(i) /= 8;
  return to_halves(inputs);
}

}  // namespace qwick::cuda
