#pragma once

#include "backends/cpu/kernels/generic/lookahead.h"

// One or two bits a weight, times int8 inputs. A row's sum is one exact integer, so no order matters.
namespace qwick::cpu {

// The rows of one vector in one block.
template <class S, int kBits>
class CoarseBlock {
 public:
  using U32 = typename S::U32;

  QWICK_INLINE CoarseBlock(const std::byte* signs, const std::byte* low_bits) : lines_{load<S, U32>(signs)} {
    if constexpr (kBits == 2) {
      // Pairs of bits: those of the even quads, and those of the odd ones.
      const U32 high = lines_[0], low = load<S, U32>(low_bits);
      lines_[0] = (high << 1 & 0xAAAAAAAA) | (low & 0x55555555);
      lines_[1] = (high & 0xAAAAAAAA) | (low >> 1 & 0x55555555);
    }
  }

  QWICK_INLINE U32 codes(int quad) const {
    return lines_[quad % kBits] >> quad / kBits * kBits & 0x01010101 * ((1 << kBits) - 1);
  }

 private:
  U32 lines_[kBits];
};

template <class S, int kBits>
QWICK_INLINE typename S::F32 coarse_scores(const CoarseTileHeader& header, int row, const CoarseFactors& factors,
                                           typename S::I32 sums) {
  using F32 = typename S::F32;
  F32 along[2] = {splat<S>(factors.bias), F32{}};
  QWICK_UNROLL for (int i = 0; i < kCoarseDirections; ++i) {
    along[i % 2] = S::fma(S::load_int8(&header.weights[i][row]), splat<S>(factors.by_direction[i]), along[i % 2]);
  }
  const F32 centred = __builtin_convertvector(sums, F32) - factors.level_sum * (kBits == 1 ? 0.5F : 1.5F);
  return S::fma(centred, S::load_half(&header.scales[kBits - 1][row]) * factors.scale, along[0] + along[1]);
}

// `fetch` is called for each share of the tile that has been read.
template <class S, int kBits, int kTokens, class Fetch>
QWICK_INLINE void score_coarse_tile(const CoarseProduct& product, int tile, int first_token, const Fetch& fetch) {
  using I32 = typename S::I32;
  const int columns = product.columns;
  const size_t plane_bytes = static_cast<size_t>(columns) / kBlockColumns * kLineBytes;
  const std::byte* start = product.tiles + tile * (sizeof(CoarseTileHeader) + plane_bytes);
  const auto& header = *reinterpret_cast<const CoarseTileHeader*>(start);
  typename S::F32 peaks[kTokens] = {};
  for (int row = 0; row < kTileRows; row += S::kLanes) {
    const std::byte* signs = start + sizeof(header) + 4 * row;
    const std::byte* low_bits = product.low_bits + tile * plane_bytes + 4 * row;
    const std::int8_t* levels = product.levels + first_token * columns;
    I32 totals[kTokens] = {};
    for (int column = 0; column < columns; column += kBlockColumns, signs += kLineBytes, low_bits += kLineBytes) {
      fetch(4 * S::kLanes);
      const CoarseBlock<S, kBits> block(signs, low_bits);
      I32 sums[kTokens] = {};
      QWICK_UNROLL for (int quad = 0; quad < kBlockQuads; ++quad) {
        const auto codes = block.codes(quad);
        QWICK_UNROLL for (int t = 0; t < kTokens; ++t) {
          sums[t] = S::dot(sums[t], codes, splat_bits<S>(levels + t * columns + column + 4 * quad));
        }
      }
      QWICK_UNROLL for (int t = 0; t < kTokens; ++t) totals[t] += S::widen(sums[t]);
    }
    QWICK_UNROLL for (int t = 0; t < kTokens; ++t) {
      const auto scores = coarse_scores<S, kBits>(header, row, product.factors[first_token + t], totals[t]);
      store<S>(product.scores + (first_token + t) * product.score_stride + tile * kTileRows + row, scores);
      peaks[t] = row == 0 ? scores : larger<S>(peaks[t], scores);
    }
  }
  QWICK_UNROLL for (int t = 0; t < kTokens; ++t) {
    product.peaks[(first_token + t) * (product.score_stride / kTileRows) + tile] =
        reduce<S>(peaks[t], [](float a, float b) { return larger<S>(a, b); });
  }
}

template <class S, int kBits>
[[gnu::noinline]] void multiply_coarse_tiles(const CoarseProduct& product) {
  const size_t plane_bytes = static_cast<size_t>(product.columns) / kBlockColumns * kLineBytes;
  const auto ahead_of = [&](const std::byte* start, size_t tile_bytes) {
    return Lookahead<S>({start, start + product.tile_count * tile_bytes, product.prefetch}, start);
  };
  Lookahead<S> tiles = ahead_of(product.tiles, sizeof(CoarseTileHeader) + plane_bytes);
  Lookahead<S> low_bits = ahead_of(product.low_bits, kBits == 2 ? plane_bytes : 0);
  for (int tile = 0; tile < product.tile_count; ++tile) {
    tiles.advance(sizeof(CoarseTileHeader));
    for (int token = 0; token < product.tokens; token += kCoarseTokens) {
      const auto fetch = [&](size_t bytes) {
        if (token > 0) return;
        tiles.advance(bytes);
        if constexpr (kBits == 2) low_bits.advance(bytes);
      };
      with_constant<S, 1, kCoarseTokens>(smaller<S>(kCoarseTokens, product.tokens - token), [&](auto count) {
        score_coarse_tile<S, kBits, decltype(count)::value>(product, tile, token, fetch);
      });
    }
  }
}

template <class S>
void multiply_coarse(const CoarseProduct& product) {
  product.bits == 1 ? multiply_coarse_tiles<S, 1>(product) : multiply_coarse_tiles<S, 2>(product);
}

}  // namespace qwick::cpu
