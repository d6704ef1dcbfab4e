#pragma once

#include "backends/cpu/kernels/generic/attention.h"
#include "backends/cpu/kernels/generic/float_product.h"
#include "backends/cpu/kernels/neon/vectors_128.h"

// Unquantised weights and the f16 cache, times floats. One load brings four factors, and each is used as a lane. Each
// output is one chain of multiply-adds in column order, as in the generic kernels.
namespace qwick::cpu::arm {

// A pass takes as many vectors of rows as still leave registers for the tokens' factors and for loading weights.
template <int kTokens>
inline constexpr int kFloatVectors = kTokens <= 4 ? 4 : 2;

// sums[t][v] += the sum over four columns of factors[t * stride + column] * weights(column, v)
template <class S, class Weights, int kTokens, int kVectors>
QWICK_INLINE void add_four_columns(const Weights& weights, const float* factors, int stride,
                                   float32x4_t (&sums)[kTokens][kVectors]) {
  float32x4_t lanes[kTokens];
  QWICK_UNROLL for (int t = 0; t < kTokens; ++t) lanes[t] = load<S>(factors + t * stride);
  QWICK_UNROLL for (int column = 0; column < S::kLanes; ++column) {
    QWICK_UNROLL for (int v = 0; v < kVectors; ++v) {
      const float32x4_t vector = weights(column, v);
      QWICK_UNROLL for (int t = 0; t < kTokens; ++t) sums[t][v] = S::fma_by_lane(vector, lanes[t], column, sums[t][v]);
    }
  }
}

template <class S, Format kFormat, int kTokens>
[[gnu::noinline, gnu::flatten]] void multiply_float_rows(const StripProduct& product, int row, int token) {
  constexpr int kVectors = kFloatVectors<kTokens>;
  constexpr size_t kQuadBytes = block_bytes(kFormat) / kBlockQuads;
  constexpr size_t kRowBytes = kFormat == Format::kF16 ? 2 : 4;  // a row of bf16 holds two columns
  const std::byte* quad = tile_of<S, kFormat>(product, row) + row % kTileRows * kRowBytes;
  const float* input = reinterpret_cast<const float*>(product.input) + static_cast<size_t>(token) * product.columns;
  float32x4_t sums[kTokens][kVectors] = {};
  for (int start = 0; start < product.columns; start += kBlockColumns, input += kTokens * kBlockColumns) {
    for (int first = 0; first < kBlockColumns; first += S::kLanes, quad += kQuadBytes) {
      prefetch<S, kQuadBytes>(quad + kPrefetchBytes);
      const auto weights = [&](int column, int v) { return load_column<S, kFormat>(quad, column, v * S::kLanes); };
      add_four_columns<S>(weights, input + first, kBlockColumns, sums);
    }
  }
  QWICK_UNROLL for (int t = 0; t < kTokens; ++t) {
    float* out = product.out + (token + t) * kStripRows + row;
    QWICK_UNROLL for (int v = 0; v < kVectors; ++v) store<S>(out + v * S::kLanes, sums[t][v]);
  }
}

template <class S, Format kFormat>
void multiply_floats(const StripProduct& product) {
  for (int token = 0; token < product.tokens; token += kGroupTokens) {
    with_constant<S, 1, kGroupTokens>(smaller<S>(kGroupTokens, product.tokens - token), [&](auto count) {
      constexpr int kTokens = decltype(count)::value;
      for (int row = 0; row < product.tile_count * kTileRows; row += kFloatVectors<kTokens> * S::kLanes) {
        arm::multiply_float_rows<S, kFormat, kTokens>(product, row, token);
      }
    });
  }
}

template <class S, int kQueries>
[[gnu::noinline, gnu::flatten]] void multiply_lines(const LineProduct& product) {
  constexpr int kVectors = kQueries <= 2 ? kLineFloats / S::kLanes : kFloatVectors<kQueries>;
  for (int start = 0; start < kLineFloats; start += kVectors * S::kLanes) {
    const auto place = [&](int q, int v) { return product.out + q * product.out_stride + start + v * S::kLanes; };
    float32x4_t sums[kQueries][kVectors];
    QWICK_UNROLL for (int q = 0; q < kQueries; ++q) {
      QWICK_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[q][v] = product.add_to_out ? load<S>(place(q, v)) : float32x4_t{};
      }
    }
    const std::uint16_t* line = product.lines + start;
    const auto weights = [&](int ahead, int v) { return S::load_half(line + ahead * kLineFloats + v * S::kLanes); };
    const auto* upcoming = reinterpret_cast<const std::byte*>(product.upcoming);
    constexpr size_t kStepBytes = S::kLanes * kLineFloats * sizeof(std::uint16_t);
    int i = 0;
    for (; i + S::kLanes <= product.count; i += S::kLanes, line += S::kLanes * kLineFloats, upcoming += kStepBytes) {
      prefetch<S, kStepBytes>(upcoming);
      add_four_columns<S>(weights, product.factors + i, product.factor_stride, sums);
    }
    for (; i < product.count; ++i, line += kLineFloats) {
      QWICK_UNROLL for (int q = 0; q < kQueries; ++q) {
        const float32x4_t factor = splat<S>(product.factors[q * product.factor_stride + i]);
        QWICK_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = S::fma(weights(0, v), factor, sums[q][v]);
      }
    }
    QWICK_UNROLL for (int q = 0; q < kQueries; ++q) {
      QWICK_UNROLL for (int v = 0; v < kVectors; ++v) store<S>(place(q, v), sums[q][v]);
    }
  }
}

}  // namespace qwick::cpu::arm
