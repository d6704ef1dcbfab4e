#include "engine/pictures.h"

#include <algorithm>

namespace qwick {

// The token that announces a picture is the same for all, so it can be spared for a key too. Two pictures then have to
// agree in 62 bits before anything that depends on their pixels is shared.
std::vector<Token> cache_keys(std::vector<Token> tokens, std::span<const PlacedPicture> pictures) {
  for (const PlacedPicture& picture : pictures) {
    const Pixels::Digest& digest = picture.pixels->digest;
    for (int i = 0; i <= picture.pixels->tokens(); ++i) {
      tokens.at(picture.first - 1 + i) = ~static_cast<Token>(digest[i % digest.size()] >> 1);
    }
  }
  return tokens;
}

Position position_of(int place, std::span<const PlacedPicture> pictures) {
  int lag = 0;
  for (const PlacedPicture& picture : pictures) {
    if (place < picture.first) break;
    const Pixels& pixels = *picture.pixels;
    const int start = picture.first - lag, token = place - picture.first;
    if (place < picture.end()) return {start, start + token / pixels.columns(), start + token % pixels.columns()};
    lag += pixels.tokens() - std::max(pixels.rows(), pixels.columns());
  }
  return {place - lag, place - lag, place - lag};
}

}  // namespace qwick
