#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "qwick/types.h"

namespace qwick {

// The vision tower sees patches, and a square of four of them becomes a token.
inline constexpr int kPatchSide = 16;
inline constexpr int kTokenSide = 2 * kPatchSide;
inline constexpr int kTokenPixels = kTokenSide * kTokenSide;

// An upright picture whose sides are multiples of kTokenSide.
struct Pixels {
  using Digest = std::array<std::uint32_t, 8>;

  int width = 0, height = 0;
  Digest digest{};                // a cryptographic hash of the size and the values
  std::vector<std::uint8_t> rgb;  // [y][x][channel]

  int columns() const { return width / kTokenSide; }
  int rows() const { return height / kTokenSide; }
  int tokens() const { return rows() * columns(); }
};

// A picture in a prompt. Its tokens go row by row from the index `first`, which follows a <|vision_start|>.
struct PlacedPicture {
  int first = 0;
  std::shared_ptr<const Pixels> pixels;

  int end() const { return first + pixels->tokens(); }
};

}  // namespace qwick
