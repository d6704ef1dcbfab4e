#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/matrix.h"
#include "quant/format.h"

// Turns a block of a tile into a fragment. Lane 4g + t takes columns 8t to 8t + 7 of rows 2g and 2g + 1, which lie side
// by side in every format. So the fragment's rows are interleaved, and its columns are transposed_column()'s.
namespace qwick::cuda {

template <Format kValue>
struct FormatTag {
  static constexpr Format kFormat = kValue;
};

template <class Visit>
QWICK_DEVICE void with_format(int format, const Visit& visit) {
  switch (static_cast<Format>(format)) {
    case Format::kTable4:
      return visit(FormatTag<Format::kTable4>());
    case Format::kLinear4:
      return visit(FormatTag<Format::kLinear4>());
    case Format::kLinear5:
      return visit(FormatTag<Format::kLinear5>());
    case Format::kLinear6:
      return visit(FormatTag<Format::kLinear6>());
    case Format::kLinear8:
      return visit(FormatTag<Format::kLinear8>());
    case Format::kOffset4:
      return visit(FormatTag<Format::kOffset4>());
    case Format::kOffset5:
      return visit(FormatTag<Format::kOffset5>());
    case Format::kNested4:
      return visit(FormatTag<Format::kNested4>());
    case Format::kNested5:
      return visit(FormatTag<Format::kNested5>());
    case Format::kNested6:
      return visit(FormatTag<Format::kNested6>());
    case Format::kNested2:
      return visit(FormatTag<Format::kNested2>());
    case Format::kNested3:
      return visit(FormatTag<Format::kNested3>());
    case Format::kWide4:
      return visit(FormatTag<Format::kWide4>());
    case Format::kWideNested4:
      return visit(FormatTag<Format::kWideNested4>());
    case Format::kRotated4:
      return visit(FormatTag<Format::kRotated4>());
    case Format::kRotated5:
      return visit(FormatTag<Format::kRotated5>());
    case Format::kRotated8:
      return visit(FormatTag<Format::kRotated8>());
    default:
      return visit(FormatTag<Format::kF16>());
  }
}

QWICK_DEVICE const std::byte* tile_of(const DeviceMatrix& matrix, int tile) {
  return row_of(matrix.tiles, tile, matrix.tile_bytes);
}
QWICK_DEVICE bool rotates(int format) { return is_rotated(static_cast<Format>(format)); }

QWICK_DEVICE int group_of(int block, int format) { return rotates(format) ? block / 2 : block / kGroupBlocks; }
QWICK_DEVICE int header_offset(int block, int format, int block_bytes, int header_bytes) {
  return group_of(block, format) * (group_blocks(static_cast<Format>(format)) * block_bytes + header_bytes);
}
QWICK_DEVICE int block_offset(int block, int format, int block_bytes, int header_bytes) {
  return block * block_bytes + (group_of(block, format) + 1) * header_bytes;
}

enum class From { kDeviceMemory, kSharedMemory };

template <From kFrom, class T>
QWICK_DEVICE void fetch(const std::byte* from, T& to) {
  if constexpr (kFrom == From::kDeviceMemory) {
    stream(from, to);
  } else {
    to = load<T>(from);
  }
}

// A lane's part of a block. Loading is separate from decoding, so that several loads can be in flight.
template <Format kFormat>
class PackedBlock {
 public:
  static constexpr int kBytes = block_bytes(kFormat), kHeaderBytes = group_header_bytes(kFormat);

  template <From kFrom>
  QWICK_DEVICE void load(const std::byte* block, const std::byte* header) {
    const int g = fragment_row(), t = fragment_quarter();
    const std::byte* factors = (kHeaderBytes > 0 ? header : block) + 4 * g;
    fetch<kFrom>(factors, scales_);
    if constexpr (kHasOffset) fetch<kFrom>(factors + 2 * kTileRows, offsets_);
    if constexpr (kScaling == Scaling::kNestedOffset) {
      fetch<kFrom>(block + 2 * g, small_scales_);
      fetch<kFrom>(block + kTileRows + 2 * g, small_offsets_);
    } else if constexpr (kIsNested) {
      fetch<kFrom>(block + (kHasHalves ? t / 2 * kTileRows : 0) + 2 * g, small_scales_);
    }
    const std::byte* lines = block + kScaleBytes + 8 * g;
    fetch<kFrom>(lines + (kBits == 8 ? 2 * t : kBits < 4 ? t / 2 : t) * kLineBytes, low_);
    if constexpr (kBits == 3) fetch<kFrom>(lines + 2 * kLineBytes, high_);
    if constexpr (kBits > 4)
      fetch<kFrom>(lines + (kBits == 8 ? 2 * t + 1 : kBits == 6 ? 4 + t / 2 : 4) * kLineBytes, high_);
  }

  QWICK_DEVICE Fragment decode() const {
    Word scales = scales_, offsets = 0;
    if constexpr (kScaling == Scaling::kScaleOffset) {
      offsets = offsets_;
    } else if constexpr (kScaling == Scaling::kNestedOffset) {
      scales = multiply_halves(scales, levels(small_scales_, 0x4140, 0));
      offsets = multiply_halves(offsets_ ^ 0x80008000, levels(small_offsets_, 0x4140, 0));
    } else if constexpr (kScaling == Scaling::kNestedHalvesOffset) {
      scales = multiply_halves(scales, levels(small_scales_ & 0x0F0FU, 0x4140, 0));
      offsets = multiply_halves(offsets_ ^ 0x80008000, levels(small_scales_ >> 4 & 0x0F0FU, 0x4140, 0));
    } else if constexpr (kIsNested) {
      scales = multiply_halves(scales, levels(small_scales_ ^ 0x8080U, 0x4140, 128));
    }
    return {decode_row(0, scales, offsets), decode_row(1, scales, offsets)};
  }

 private:
  static constexpr int kBits = traits(kFormat).bits, kZero = traits(kFormat).zero;
  static constexpr int kScaleBytes = block_scale_bytes(kFormat);
  static constexpr Scaling kScaling = traits(kFormat).scaling;
  static constexpr bool kHasOffset = has_offset(kFormat), kHasHalves = has_scale_per_half(kFormat),
                        kHasTable = has_table(kFormat), kIsNested = is_nested(kFormat);
  static constexpr Word kEachByte = 0x01010101;

  // Packs the magnitudes of four levels into a word. The levels in the first half of a table are the negative ones.
  template <int kFirst>
  static constexpr Word kTableWord =
      (kFirst < 8 ? -1 : 1) * (level_of(kFormat, kFirst) + level_of(kFormat, kFirst + 1) * 0x100 +
                               level_of(kFormat, kFirst + 2) * 0x10000 + level_of(kFormat, kFirst + 3) * 0x1000000);

  // A byte with 0x64 as its high byte is the half 1024 + byte, so two bytes become halves without a conversion.
  static QWICK_DEVICE Word levels(Word bytes, Word selector, int zero) {
    return subtract_halves(permute_bytes(bytes, in_register(0x64646464), selector), (0x6400 + zero) * 0x10001);
  }

  // Looks up four levels at once, and adds kZero to them. Each half of the table gives 0 for a nibble whose top bit is
  // set.
  static QWICK_DEVICE Word look_up(Word nibbles, Word flipped) {
    return kZero * kEachByte - permute_bytes(in_register(kTableWord<0>), kTableWord<4>, nibbles) +
           permute_bytes(in_register(kTableWord<8>), kTableWord<12>, flipped);
  }

  QWICK_DEVICE Words row_levels(int row) const {
    const Word low = low_.at[row];
    if constexpr (kHasTable) {
      const Word flipped = low ^ 0x88888888;
      const Word first = look_up(low, flipped), second = look_up(low >> 16, flipped >> 16);
      return {{levels(first, 0x4240, kZero), levels(second, 0x4240, kZero), levels(first, 0x4341, kZero),
               levels(second, 0x4341, kZero)}};
    } else {
      Word first = low & 15 * kEachByte, second = low >> 4 & 15 * kEachByte;
      if constexpr (kBits == 8) {
        first = low;
        second = high_.at[row];
      } else if constexpr (kBits < 4) {
        const Word pairs = low >> fragment_quarter() % 2 * 4;
        first = pairs & 3 * kEachByte;
        second = pairs >> 2 & 3 * kEachByte;
        if constexpr (kBits == 3) {
          const Word high = high_.at[row] >> 2 * fragment_quarter();
          first |= high << 2 & 4 * kEachByte;
          second |= high << 1 & 4 * kEachByte;
        }
      } else if constexpr (kBits > 4) {
        constexpr int kExtra = kBits - 4;
        constexpr Word kMask = ((1 << kExtra) - 1) * kEachByte << 4;
        const Word high = high_.at[row] >> 2 * fragment_quarter() * kExtra % 8;
        first |= high << 4 & kMask;
        second |= high << (4 - kExtra) & kMask;
      }
      return {{levels(first, 0x4140, kZero), levels(first, 0x4342, kZero), levels(second, 0x4140, kZero),
               levels(second, 0x4342, kZero)}};
    }
  }

  QWICK_DEVICE Words decode_row(int row, Word scales, Word offsets) const {
    Words weights = row_levels(row);
    const Word scale = repeat_half(scales, row), offset = repeat_half(offsets, row);
    QWICK_UNROLL
    for (Word& pair : weights.at)
      pair = kHasOffset ? multiply_add_halves(pair, scale, offset) : multiply_halves(pair, scale);
    return weights;
  }

  WordPair low_, high_;
  Word scales_, offsets_;
  std::uint16_t small_scales_, small_offsets_;
};

template <>
class PackedBlock<Format::kF16> {
 public:
  static constexpr int kBytes = block_bytes(Format::kF16), kHeaderBytes = 0;

  template <From kFrom>
  QWICK_DEVICE void load(const std::byte* block, const std::byte* /*header*/) {
    fetch<kFrom>(block + sizeof(Words) * lane(), fragment_.upper);
    fetch<kFrom>(block + kBytes / 2 + sizeof(Words) * lane(), fragment_.lower);
  }
  QWICK_DEVICE Fragment decode() const { return fragment_; }

 private:
  Fragment fragment_;
};

// Loads block `index + after` of the tile. If `after` is not 0, `index` must be even and both must be among the same
// eight blocks.
template <Format kFormat>
QWICK_DEVICE PackedBlock<kFormat> load_block(const std::byte* tile, int index, int after = 0) {
  using Block = PackedBlock<kFormat>;
  constexpr int kId = static_cast<int>(kFormat);
  const int groups_after = group_of(after, kId);
  Block block;
  block.template load<From::kDeviceMemory>(tile + block_offset(index, kId, Block::kBytes, Block::kHeaderBytes) +
                                               after * Block::kBytes + groups_after * Block::kHeaderBytes,
                                           tile + header_offset(index, kId, Block::kBytes, Block::kHeaderBytes) +
                                               header_offset(after, kId, Block::kBytes, Block::kHeaderBytes));
  return block;
}

}  // namespace qwick::cuda
