#pragma once

#include "backends/cpu/kernels/generic/vectors.h"
#include "backends/cpu/kernels/kernels.h"

// How kernels read packed weights. A lane owns a row, so a vector covers S::kLanes rows of a tile.
namespace qwick::cpu {

// Codes reach the dot product unsigned: level + code_bias.
constexpr int code_bias(Format format) { return format == Format::kTable4 ? -kTable4Levels[0] : traits(format).zero; }

// Weights come from memory once, and hardware prefetchers stop at the end of each page.
inline constexpr int kPrefetchBytes = 2048;

template <class S, size_t kBytes>
QWICK_INLINE void prefetch(const std::byte* from) {
  QWICK_UNROLL for (size_t line = 0; line < kBytes; line += 64) __builtin_prefetch(from + line);
}

// The rows of one vector in one block.
template <class S, Format kFormat>
class PackedBlock {
 public:
  using F32 = typename S::F32;
  using U32 = typename S::U32;

  QWICK_INLINE PackedBlock(const std::byte* tile, int block, int first_row) : row_(first_row) {
    constexpr size_t kBlock = block_bytes(kFormat), kHeader = group_header_bytes(kFormat);
    const size_t group = static_cast<size_t>(block) / kGroupBlocks;
    start_ = tile + block * kBlock + (group + 1) * kHeader;
    factors_ = kHeader == 0 ? start_ : tile + group * (kGroupBlocks * kBlock + kHeader);
  }

  QWICK_INLINE U32 codes(int quad) const {
    if constexpr (kBits == 8) {
      return line(quad);
    } else {
      const U32 low = line(quad / 2) >> (quad % 2 * 4) & 0x0F0F0F0F;
      if constexpr (kFormat == Format::kTable4) {
        return S::look_up(kBiasedTable.levels, low);
      } else if constexpr (kBits == 4) {
        return low;
      } else {
        constexpr int kExtra = kBits - 4;
        const U32 high = line(4 + quad * kExtra / 8);
        const int shift = quad * kExtra % 8;
        return low | ((shift < 4 ? high << (4 - shift) : high >> (shift - 4)) & 0x10101010 * ((1 << kExtra) - 1));
      }
    }
  }

  // An f16 times a byte is exact in a float, so nested scales lose nothing here.
  QWICK_INLINE F32 scale(int half) const {
    if constexpr (kScaling == Scaling::kNestedOffset) return factor(0) * S::load_uint8(small_scales(0));
    if constexpr (kScaling == Scaling::kNestedHalves) return factor(0) * S::load_int8(small_scales(half));
    return factor(0);
  }

  QWICK_INLINE F32 offset() const {
    if constexpr (kScaling == Scaling::kNestedOffset) return -factor(1) * S::load_uint8(small_scales(1));
    return factor(1);
  }

 private:
  static constexpr int kBits = traits(kFormat).bits;
  static constexpr Scaling kScaling = traits(kFormat).scaling;
  static constexpr size_t kScaleBytes = block_scale_bytes(kFormat);
  struct Table {
    std::uint8_t levels[16];
  };
  static constexpr Table kBiasedTable = [] {
    Table table{};
    for (int code = 0; code < 16; ++code) table.levels[code] = kTable4Levels[code] + code_bias(Format::kTable4);
    return table;
  }();

  QWICK_INLINE U32 line(int index) const { return load<S, U32>(start_ + kScaleBytes + index * kLineBytes + 4 * row_); }
  QWICK_INLINE F32 factor(int index) const { return S::load_half(factors_ + 2 * (index * kTileRows + row_)); }
  QWICK_INLINE const std::byte* small_scales(int index) const { return start_ + index * kTileRows + row_; }

  const std::byte* start_;
  const std::byte* factors_;
  int row_;
};

// The same, expanded without loss to a byte a code and float scales, for many tokens to share.
template <class S>
struct ExpandedBlock {
  typename S::U32 quads[kBlockQuads];
  typename S::F32 scales[2];
  typename S::F32 offsets;

  QWICK_INLINE typename S::U32 codes(int quad) const { return quads[quad]; }
  QWICK_INLINE typename S::F32 scale(int half) const { return scales[half]; }
  QWICK_INLINE typename S::F32 offset() const { return offsets; }
};

// The tile that holds a row of the strip. If the matrix ends half way, the first tile stands in for the second.
template <class S, Format kFormat>
QWICK_INLINE const std::byte* tile_of(const StripProduct& product, int row) {
  constexpr size_t kBlock = block_bytes(kFormat), kHeader = group_header_bytes(kFormat);
  const size_t blocks = product.columns / kBlockColumns;
  const bool second = row >= kTileRows && product.tile_count > 1;
  return product.tiles + (second ? blocks * kBlock + blocks / kGroupBlocks * kHeader : 0);
}

}  // namespace qwick::cpu
