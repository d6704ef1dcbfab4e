#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace qwick {

// The packed weight formats. docs/internals/weight-formats.md gives the bytes; they are stored on users' disks and
// never change.
enum class Format : std::uint8_t {
  kF32,
  kF16,
  kBf16,
  kTable4,       // our q4
  kLinear4,      // holds GGUF's Q4_0
  kLinear5,      // Q5_0
  kLinear6,      // the embeddings and output head of our q4
  kLinear8,      // our q8, and Q8_0
  kOffset4,      // Q4_1
  kOffset5,      // Q5_1
  kNested4,      // Q4_K
  kNested5,      // Q5_K
  kNested6,      // Q6_K
  kNested2,      // Q2_K
  kNested3,      // Q3_K
  kWide4,        // IQ4_NL
  kWideNested4,  // IQ4_XS
};
inline constexpr int kFormatCount = 17;

inline constexpr int kTileRows = 16;
inline constexpr int kBlockColumns = 32;
inline constexpr int kGroupBlocks = 8;  // the blocks that share a nested format's f16 factors

// How a block's levels become weights. A level is code - zero, or a table's entry.
enum class Scaling : std::uint8_t {
  kNone,          // floats
  kScale,         // scale * level
  kScaleOffset,   // scale * level + offset
  kNestedOffset,  // scale * small_scale[0] * level - offset * small_scale[1], with unsigned small scales
  kNestedHalves,  // scale * small_scale[column / 16] * level, with signed small scales
  kNestedScale,   // scale * small_scale[0] * level, likewise
  // scale * a * level - offset * b, where a and b are the low and the high nibble of small_scale[column / 16]
  kNestedHalvesOffset,
};

// These levels are spaced for normally distributed blocks. They stay within six bits so that AVX2, which has no 32-bit
// dot product, can add eight products in a 16-bit lane.
inline constexpr std::int8_t kTable4Levels[16] = {-32, -25, -20, -16, -12, -9, -6, -3, 0, 3, 6, 9, 13, 17, 22, 28};
// These are the levels of GGUF's IQ4_NL and IQ4_XS.
inline constexpr std::int8_t kWide4Levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                 1,    13,   25,  38,  53,  69,  89,  113};

struct FormatTraits {
  const char* name;
  int bits;
  Scaling scaling = Scaling::kNone;
  int zero = 0;  // added to a level, it gives an unsigned byte
};

inline constexpr FormatTraits kFormatTraits[kFormatCount] = {
    {"f32", 32},
    {"f16", 16},
    {"bf16", 16},
    {"table4", 4, Scaling::kScale, 32},
    {"linear4", 4, Scaling::kScale, 8},
    {"linear5", 5, Scaling::kScale, 16},
    {"linear6", 6, Scaling::kScale, 32},
    {"linear8", 8, Scaling::kScale, 128},
    {"offset4", 4, Scaling::kScaleOffset},
    {"offset5", 5, Scaling::kScaleOffset},
    {"nested4", 4, Scaling::kNestedOffset},
    {"nested5", 5, Scaling::kNestedOffset},
    {"nested6", 6, Scaling::kNestedHalves, 32},
    {"nested2", 2, Scaling::kNestedHalvesOffset},
    {"nested3", 3, Scaling::kNestedHalves, 4},
    {"wide4", 4, Scaling::kScale, 128},
    {"nestwide", 4, Scaling::kNestedScale, 128},
};

constexpr const FormatTraits& traits(Format format) { return kFormatTraits[static_cast<int>(format)]; }
constexpr bool is_float(Format format) { return traits(format).scaling == Scaling::kNone; }
constexpr bool is_nested(Format format) { return traits(format).scaling >= Scaling::kNestedOffset; }
constexpr bool has_offset(Format format) {
  const Scaling scaling = traits(format).scaling;
  return scaling == Scaling::kScaleOffset || scaling == Scaling::kNestedOffset ||
         scaling == Scaling::kNestedHalvesOffset;
}
constexpr bool has_scale_per_half(Format format) {
  return traits(format).scaling == Scaling::kNestedHalves || traits(format).scaling == Scaling::kNestedHalvesOffset;
}

constexpr bool has_table(Format format) {
  return format == Format::kTable4 || format == Format::kWide4 || format == Format::kWideNested4;
}
constexpr int level_of(Format format, int code) {
  if (!has_table(format)) return code - traits(format).zero;
  return format == Format::kTable4 ? kTable4Levels[code] : kWide4Levels[code];
}
// Returns a bound on the magnitude of the format's levels.
constexpr int level_bound(Format format) {
  return traits(format).zero > 0 ? traits(format).zero : (1 << traits(format).bits) - 1;
}

// A tile is 16 rows of the matrix: a run of blocks, each its scales and then its codes. In a nested format a group
// header stands before every eighth block.
constexpr size_t group_header_bytes(Format format) {
  if (!is_nested(format)) return 0;
  return size_t{kTileRows} * (has_offset(format) ? 4 : 2);
}
constexpr size_t block_scale_bytes(Format format) {
  if (is_float(format)) return 0;
  if (traits(format).scaling == Scaling::kNestedScale) return kTileRows;
  return size_t{kTileRows} * (traits(format).scaling == Scaling::kScaleOffset ? 4 : 2);
}
constexpr size_t block_bytes(Format format) {
  return block_scale_bytes(format) + size_t{kTileRows} * kBlockColumns * traits(format).bits / 8;
}

// Codes lie in lines of 16 rows by 4 bytes. A quad is the four columns whose codes one such line would hold as bytes.
inline constexpr int kLineBytes = 4 * kTileRows;
inline constexpr int kBlockQuads = kBlockColumns / 4;

// Where a block starts in its tile.
constexpr size_t block_offset(Format format, size_t block) {
  return block * block_bytes(format) + (block / kGroupBlocks + 1) * group_header_bytes(format);
}
constexpr size_t group_header_offset(Format format, size_t block) {
  return block / kGroupBlocks * (kGroupBlocks * block_bytes(format) + group_header_bytes(format));
}

// Columns must be a multiple of this.
constexpr int column_multiple(Format format) { return kBlockColumns * (is_nested(format) ? kGroupBlocks : 1); }

constexpr size_t tile_bytes(Format format, int columns) {
  const size_t blocks = columns / kBlockColumns;
  return blocks * block_bytes(format) + blocks / kGroupBlocks * group_header_bytes(format);
}
constexpr int tile_count(int rows) { return (rows + kTileRows - 1) / kTileRows; }
constexpr size_t packed_bytes(Format format, int rows, int columns) {
  return tile_count(rows) * tile_bytes(format, columns);
}

std::optional<Format> format_named(std::string_view name);

}  // namespace qwick
