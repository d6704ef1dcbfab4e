#include "formats/reading/encoding.h"

#include <bit>
#include <cstring>

#include "quant/half.h"

namespace qwick {
namespace {

static_assert(std::endian::native == std::endian::little, "every file type that we read or write is little-endian");

using Byte = std::uint8_t;
using Half = std::uint16_t;

// Byte i holds code i in its low nibble and code i + 16 in its high one.
void set_nibbles(const Byte (&nibbles)[16], Block& block) {
  for (int i = 0; i < 16; ++i) {
    block.codes[i] = nibbles[i] & 15;
    block.codes[i + 16] = nibbles[i] >> 4;
  }
}

void set_fifth_bits(const Byte (&bits)[4], Block& block) {
  for (int i = 0; i < kBlockColumns; ++i) block.codes[i] |= (bits[i / 8] >> i % 8 & 1) << 4;
}

// Q4_K and Q5_K share all but the fifth bits. Blocks 2n and 2n + 1 are the low and high nibbles of the same 32 bytes.
// A block's two six-bit factors lie whole in the first eight bytes for blocks 0 to 3; for the rest, their low nibbles
// are in the last four bytes and their top bits fill up the first eight.
void set_k_block(const Byte (&factors)[12], const Byte (&nibbles)[128], int index, Block& block) {
  for (int kind = 0; kind < 2; ++kind) {
    const Byte first = factors[4 * kind + index % 4];
    block.small_scales[kind] = index < 4 ? first & 63 : (factors[index + 4] >> 4 * kind & 15) | (first >> 6) << 4;
  }
  for (int i = 0; i < kBlockColumns; ++i) block.codes[i] = nibbles[index / 2 * 32 + i] >> index % 2 * 4 & 15;
}

// GGUF's units, each laid out as in the file.

struct Q40 {
  static constexpr int kBlocks = 1;
  Half scale;
  Byte nibbles[16];

  Block block(int /*index*/) const {
    Block out{.scale = scale};
    set_nibbles(nibbles, out);
    return out;
  }
};

struct Q41 {
  static constexpr int kBlocks = 1;
  Half scale, offset;
  Byte nibbles[16];

  Block block(int /*index*/) const {
    Block out{.scale = scale, .offset = offset};
    set_nibbles(nibbles, out);
    return out;
  }
};

struct Q50 {
  static constexpr int kBlocks = 1;
  Half scale;
  Byte fifth_bits[4];
  Byte nibbles[16];

  Block block(int /*index*/) const {
    Block out{.scale = scale};
    set_nibbles(nibbles, out);
    set_fifth_bits(fifth_bits, out);
    return out;
  }
};

struct Q51 {
  static constexpr int kBlocks = 1;
  Half scale, offset;
  Byte fifth_bits[4];
  Byte nibbles[16];

  Block block(int /*index*/) const {
    Block out{.scale = scale, .offset = offset};
    set_nibbles(nibbles, out);
    set_fifth_bits(fifth_bits, out);
    return out;
  }
};

struct Q80 {
  static constexpr int kBlocks = 1;
  Half scale;
  std::int8_t levels[32];

  Block block(int /*index*/) const {
    Block out{.scale = scale};
    for (int i = 0; i < kBlockColumns; ++i) out.codes[i] = levels[i] + traits(Format::kLinear8).zero;
    return out;
  }
};

struct Q4K {
  static constexpr int kBlocks = kGroupBlocks;
  Half scale, offset;
  Byte factors[12];
  Byte nibbles[128];

  Block block(int index) const {
    Block out{.scale = scale, .offset = offset};
    set_k_block(factors, nibbles, index, out);
    return out;
  }
};

struct Q5K {
  static constexpr int kBlocks = kGroupBlocks;
  Half scale, offset;
  Byte factors[12];
  Byte fifth_bits[32];  // bit n of each byte belongs to block n
  Byte nibbles[128];

  Block block(int index) const {
    Block out{.scale = scale, .offset = offset};
    set_k_block(factors, nibbles, index, out);
    for (int i = 0; i < kBlockColumns; ++i) out.codes[i] |= (fifth_bits[i] >> index & 1) << 4;
    return out;
  }
};

struct Q6K {
  static constexpr int kBlocks = kGroupBlocks;
  Byte nibbles[2][2][32];  // four blocks to each [2][32]: first both low nibbles, then both high ones
  Byte top_bits[2][32];    // likewise four blocks, at two bits each
  Byte factors[8][2];
  Half scale;

  Block block(int index) const {
    Block out{.scale = scale, .small_scales = {factors[index][0], factors[index][1]}};
    const int half = index / 4;
    const int place = index % 4;
    for (int i = 0; i < kBlockColumns; ++i) {
      out.codes[i] = (nibbles[half][place % 2][i] >> place / 2 * 4 & 15) | (top_bits[half][i] >> 2 * place & 3) << 4;
    }
    return out;
  }
};

// Q2_K and Q3_K keep the low two bits of four blocks in each run of 32 bytes.
void set_bit_pairs(const Byte (&pairs)[2][32], int index, Block& block) {
  for (int i = 0; i < kBlockColumns; ++i) block.codes[i] = pairs[index / 4][i] >> index % 4 * 2 & 3;
}

struct Q2K {
  static constexpr int kBlocks = kGroupBlocks;
  Byte factors[8][2];
  Byte pairs[2][32];
  Half scale, offset;

  Block block(int index) const {
    Block out{.scale = scale, .offset = offset, .small_scales = {factors[index][0], factors[index][1]}};
    set_bit_pairs(pairs, index, out);
    return out;
  }
};

// The sub-block scales of Q3_K and IQ4_XS have six bits, and are stored with 32 added.
constexpr Byte signed_factor(int low_bits, int top_bits) { return ((low_bits & 15) | (top_bits & 3) << 4) - 32; }

struct Q3K {
  static constexpr int kBlocks = kGroupBlocks;
  Byte third_bits[32];  // bit n of each byte belongs to block n
  Byte pairs[2][32];
  Byte factor_nibbles[8];  // the first eight factors have the low nibbles
  Byte factor_tops[4];
  Half scale;

  Block block(int index) const {
    Block out{.scale = scale};
    for (int half = 0; half < 2; ++half) {
      const int n = 2 * index + half;
      out.small_scales[half] = signed_factor(factor_nibbles[n % 8] >> n / 8 * 4, factor_tops[n % 4] >> n / 4 * 2);
    }
    set_bit_pairs(pairs, index, out);
    for (int i = 0; i < kBlockColumns; ++i) out.codes[i] |= (third_bits[i] >> index & 1) << 2;
    return out;
  }
};

struct Iq4Xs {
  static constexpr int kBlocks = kGroupBlocks;
  Half scale;
  std::uint16_t factor_tops;
  Byte factor_nibbles[4];
  Byte nibbles[8][16];

  Block block(int index) const {
    Block out{.scale = scale,
              .small_scales = {signed_factor(factor_nibbles[index / 2] >> index % 2 * 4, factor_tops >> 2 * index)}};
    set_nibbles(nibbles[index], out);
    return out;
  }
};

template <class Unit>
Unit load(const std::byte* units, size_t index) {
  Unit unit;
  std::memcpy(&unit, units + index * sizeof(Unit), sizeof(Unit));
  return unit;
}

template <class Unit>
void to_blocks(const std::byte* units, std::span<Block> out) {
  for (size_t i = 0; i < out.size() / Unit::kBlocks; ++i) {
    const auto unit = load<Unit>(units, i);
    for (int index = 0; index < Unit::kBlocks; ++index) out[i * Unit::kBlocks + index] = unit.block(index);
  }
}

template <class Unit>
constexpr Encoding block_encoding(std::string_view name, Format format) {
  return {name, format, Unit::kBlocks * kBlockColumns, sizeof(Unit), nullptr, to_blocks<Unit>};
}

void copy_floats(const std::byte* units, std::span<float> out) { std::memcpy(out.data(), units, out.size_bytes()); }

template <float (*kWiden)(Half)>
void widen_floats(const std::byte* units, std::span<float> out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = kWiden(load<Half>(units, i));
}

constexpr Encoding kEncodings[] = {
    {"F32", Format::kF32, 1, 4, copy_floats},
    {"F16", Format::kF16, 1, 2, widen_floats<half_to_float>},
    {"BF16", Format::kBf16, 1, 2, widen_floats<bf16_to_float>},
    block_encoding<Q40>("Q4_0", Format::kLinear4),
    block_encoding<Q41>("Q4_1", Format::kOffset4),
    block_encoding<Q50>("Q5_0", Format::kLinear5),
    block_encoding<Q51>("Q5_1", Format::kOffset5),
    block_encoding<Q80>("Q8_0", Format::kLinear8),
    block_encoding<Q2K>("Q2_K", Format::kNested2),
    block_encoding<Q3K>("Q3_K", Format::kNested3),
    block_encoding<Q4K>("Q4_K", Format::kNested4),
    block_encoding<Q5K>("Q5_K", Format::kNested5),
    block_encoding<Q6K>("Q6_K", Format::kNested6),
    block_encoding<Q40>("IQ4_NL", Format::kWide4),
    block_encoding<Iq4Xs>("IQ4_XS", Format::kWideNested4),
};

}  // namespace

const Encoding* find_encoding(std::string_view name) {
  for (const Encoding& encoding : kEncodings) {
    if (encoding.name == name) return &encoding;
  }
  return nullptr;
}

}  // namespace qwick
