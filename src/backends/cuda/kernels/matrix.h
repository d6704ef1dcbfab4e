#pragma once

#include "backends/cuda/kernels/kernel.h"
#include "quant/format.h"

namespace qwick::cuda {

QWICK_BEGIN_ARGUMENTS
// Quantised tiles lie as they do in the file. Floats of any width become halves, for which a block is the 32 lanes'
// upper Words and then their lower ones.
struct DeviceMatrix {
  const std::byte* tiles;
  const float* column_scales;  // or null; normalised to at most 1, so that they cause no overflow
  float gain;                  // the factor that this normalisation took out
  int rows, columns;
  int tile_bytes;
  std::uint16_t block_bytes, header_bytes;
  int format;
};
QWICK_END_ARGUMENTS

constexpr bool takes_the_same_input(const DeviceMatrix& a, const DeviceMatrix& b) {
  return a.column_scales == b.column_scales &&
         is_rotated(static_cast<Format>(a.format)) == is_rotated(static_cast<Format>(b.format));
}

}  // namespace qwick::cuda
