#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "quant/packed_matrix.h"

namespace qwick {

// How a source file spells a row of weights: as a run of units, each a float or one of GGUF's blocks.
struct Encoding {
  std::string_view name;
  Format format;  // the packed format that holds the same values
  int unit_weights;
  int unit_bytes;
  // Float types have to_floats, and the others have to_blocks. Each fills `out`.
  void (*to_floats)(const std::byte* units, std::span<float> out) = nullptr;
  void (*to_blocks)(const std::byte* units, std::span<Block> out) = nullptr;

  std::uint64_t bytes(std::uint64_t weights) const { return weights / unit_weights * unit_bytes; }
};

// Takes a name such as "BF16" or "Q4_K", and returns null for a type that we lack.
const Encoding* find_encoding(std::string_view name);

}  // namespace qwick
