#include "quant/packed_matrix.h"

#include <bit>
#include <cstring>

#include "base/error.h"
#include "quant/half.h"

namespace qwick {
namespace {

static_assert(std::endian::native == std::endian::little, "packed weights are little-endian and used as they lie");

// Element `index` of an array of T that need not be aligned.
template <class T>
T get(const std::byte* array, size_t index) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void put(std::byte* array, size_t index, T value) {
  std::memcpy(array + index * sizeof(T), &value, sizeof(T));
}

using Quads = std::array<std::uint32_t, kBlockQuads>;
constexpr std::uint32_t kEachByte = 0x01010101;

// Narrow codes keep their low nibbles in four lines, two quads a line, and their other bits in the lines after those.
struct HighBits {
  int line, shift;
  std::uint32_t mask;
};
HighBits high_bits(int bits, int quad) {
  const int extra = bits - 4;
  return {4 + quad * extra / 8, quad * extra % 8, kEachByte * ((1U << extra) - 1)};
}

void pack_codes(int bits, const Block& block, int row, std::byte* codes) {
  const auto quads = std::bit_cast<Quads>(block.codes);
  Quads lines = quads;
  if (bits < 8) {
    lines = {};
    for (int quad = 0; quad < kBlockQuads; ++quad) {
      const HighBits high = high_bits(bits, quad);
      lines[quad / 2] |= (quads[quad] & 0x0F * kEachByte) << quad % 2 * 4;
      lines[high.line] |= (quads[quad] >> 4 & high.mask) << high.shift;
    }
  }
  for (int line = 0; line < bits; ++line) put(codes, line * kTileRows + row, lines[line]);
}

std::array<std::uint8_t, kBlockColumns> unpack_codes(int bits, int row, const std::byte* codes) {
  Quads lines{};
  for (int line = 0; line < bits; ++line) lines[line] = get<std::uint32_t>(codes, line * kTileRows + row);
  Quads quads = lines;
  for (int quad = 0; bits < 8 && quad < kBlockQuads; ++quad) {
    const HighBits high = high_bits(bits, quad);
    quads[quad] = (lines[quad / 2] >> quad % 2 * 4 & 0x0F * kEachByte) | (lines[high.line] >> high.shift & high.mask)
                                                                             << 4;
  }
  return std::bit_cast<std::array<std::uint8_t, kBlockColumns>>(quads);
}

bool has_offset(Format format) {
  return traits(format).scaling == Scaling::kScaleOffset || traits(format).scaling == Scaling::kNestedOffset;
}

// The f16 factors stand in the group's header if there is one, and else at the head of the block.
size_t factors_offset(Format format, size_t block) {
  return is_nested(format) ? group_header_offset(format, block) : block_offset(format, block);
}

void decode_block(Format format, const std::byte* tile, size_t index, int row, float* out) {
  const std::byte* block = tile + block_offset(format, index);
  const std::byte* factors = tile + factors_offset(format, index);
  const float scale = half_to_float(get<std::uint16_t>(factors, row));
  std::array<float, 2> half_scales = {scale, scale};
  float offset = has_offset(format) ? half_to_float(get<std::uint16_t>(factors, kTileRows + row)) : 0;
  if (traits(format).scaling == Scaling::kNestedOffset) {
    half_scales.fill(scale * get<std::uint8_t>(block, row));
    offset *= -get<std::uint8_t>(block, kTileRows + row);
  } else if (traits(format).scaling == Scaling::kNestedHalves) {
    half_scales = {scale * get<std::int8_t>(block, row), scale * get<std::int8_t>(block, kTileRows + row)};
  }

  const auto codes = unpack_codes(traits(format).bits, row, block + block_scale_bytes(format));
  for (int i = 0; i < kBlockColumns; ++i) {
    const int level = format == Format::kTable4 ? kTable4Levels[codes[i]] : codes[i] - traits(format).zero;
    out[i] = half_scales[i / 16] * level + offset;
  }
}

// In elements from the start of the tile. BF16 pairs columns, as its dot-product instructions do.
size_t float_index(Format format, int row, size_t column) {
  return format == Format::kBf16 ? (column / 2 * kTileRows + row) * 2 + column % 2 : column * kTileRows + row;
}

float decode_float(Format format, const std::byte* tile, size_t index) {
  if (format == Format::kF32) return get<float>(tile, index);
  const auto bits = get<std::uint16_t>(tile, index);
  return format == Format::kF16 ? half_to_float(bits) : bf16_to_float(bits);
}

}  // namespace

void pack_blocks(Format format, std::span<const Block> blocks, int row, std::byte* tile) {
  QWICK_ASSERT(!is_float(format) && row >= 0 && row < kTileRows);
  for (size_t index = 0; index < blocks.size(); ++index) {
    const Block& block = blocks[index];
    std::byte* start = tile + block_offset(format, index);
    std::byte* factors = tile + factors_offset(format, index);
    put(factors, row, block.scale);
    if (has_offset(format)) put(factors, kTileRows + row, block.offset);
    if (is_nested(format)) {
      put(start, row, block.small_scales[0]);
      put(start, kTileRows + row, block.small_scales[1]);
    }
    pack_codes(traits(format).bits, block, row, start + block_scale_bytes(format));
  }
}

void pack_floats(Format format, std::span<const float> values, int row, std::byte* tile) {
  QWICK_ASSERT(is_float(format) && row >= 0 && row < kTileRows);
  for (size_t column = 0; column < values.size(); ++column) {
    const size_t index = float_index(format, row, column);
    if (format == Format::kF32) {
      put(tile, index, values[column]);
    } else {
      put(tile, index, format == Format::kF16 ? float_to_half(values[column]) : float_to_bf16(values[column]));
    }
  }
}

void decode_row(const PackedMatrix& matrix, int row, std::span<float> out) {
  QWICK_ASSERT(row >= 0 && row < matrix.rows && std::ssize(out) == matrix.columns);
  const Format format = matrix.format;
  const std::byte* tile = matrix.tiles + row / kTileRows * tile_bytes(format, matrix.columns);
  if (is_float(format)) {
    for (size_t column = 0; column < out.size(); ++column) {
      out[column] = decode_float(format, tile, float_index(format, row % kTileRows, column));
    }
  } else {
    for (size_t block = 0; block < out.size() / kBlockColumns; ++block) {
      decode_block(format, tile, block, row % kTileRows, &out[block * kBlockColumns]);
    }
  }
  if (matrix.column_scales == nullptr) return;
  for (size_t column = 0; column < out.size(); ++column) out[column] *= matrix.column_scales[column];
}

}  // namespace qwick
