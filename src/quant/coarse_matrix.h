#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "quant/format.h"

// A small copy of an output head, good enough to say which rows deserve a precise score. A row is
//
//   the mean row + its weights on the table's main directions + a remainder
//
// once its columns have been balanced against the sizes of the inputs. The remainder is rotated, which evens it out,
// and kept in two bits a column. The signs lie apart from the other bits, so that a draft can read half as much.
// docs/internals/model-file.md gives the bytes.
namespace qwick {

inline constexpr int kCoarseDirections = 16;

// What stands before the signs of a tile of 16 rows.
struct CoarseTileHeader {
  std::int8_t weights[kCoarseDirections][kTileRows];
  std::uint16_t scales[2][kTileRows];  // f16: of the signs alone, and of both bits
};
static_assert(sizeof(CoarseTileHeader) % kLineBytes == 0);

// In a plane of bits, a line holds a block of 32 columns: bit q of a row's byte j is column 4 q + j.
constexpr size_t coarse_plane_bytes(int columns) { return static_cast<size_t>(columns) / kBlockColumns * kLineBytes; }
constexpr size_t coarse_tile_bytes(int columns) { return sizeof(CoarseTileHeader) + coarse_plane_bytes(columns); }

// The part of a prepared input that is not levels. A row's score is
//
//   bias + sum(weights * by_direction) + row's scale * scale * sum((code - middle code) * levels)
struct CoarseFactors {
  float by_direction[kCoarseDirections];
  float bias;
  float scale;
  float level_sum;
};

// A view of a coarse matrix. Its parts lie in memory in the order of the accessors below.
struct CoarseMatrix {
  int rows = 0;
  int columns = 0;
  const std::byte* data = nullptr;

  const float* balance() const { return reinterpret_cast<const float*>(data); }  // multiplies rows, and divides inputs
  const float* mean() const { return balance() + columns; }
  const float* direction(int index) const { return mean() + static_cast<size_t>(1 + index) * columns; }
  const float* weight_steps() const { return direction(kCoarseDirections); }
  const std::byte* tile(int index) const { return data + basis_bytes() + index * coarse_tile_bytes(columns); }
  const std::byte* low_bits(int index) const { return tile(tile_count(rows)) + index * coarse_plane_bytes(columns); }

  size_t basis_bytes() const { return sizeof(float) * ((size_t{2} + kCoarseDirections) * columns + kCoarseDirections); }
  size_t bytes() const {
    return basis_bytes() + tile_count(rows) * (coarse_tile_bytes(columns) + coarse_plane_bytes(columns));
  }
};

// Replaces `values` by their rotated remainder, and returns their component along each direction.
std::array<float, kCoarseDirections> reduce_to_remainder(const CoarseMatrix& matrix, std::span<float> values);

// `scratch` and `levels` are as long as the input.
CoarseFactors prepare_coarse_input(const CoarseMatrix& matrix, std::span<const float> input, std::span<float> scratch,
                                   std::span<std::int8_t> levels);

// Computes one row's score from 1 or 2 bits a column, in plain scalar code.
float coarse_score(const CoarseMatrix& matrix, int row, int bits, const CoarseFactors& factors,
                   std::span<const std::int8_t> levels);

// The dot product is summed in eight chains, so that it vectorises and is the same on every machine. `size` must be a
// multiple of 8.
float ordered_dot(const float* a, const float* b, int size);

}  // namespace qwick
