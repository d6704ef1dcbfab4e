#pragma once

#include <span>
#include <vector>

#include "ops/batch.h"
#include "types/pixels.h"

// What pictures change about a prompt.
namespace qwick {

// What the cache knows the tokens by. Those of a picture become negative numbers, which spell its digest over and over.
std::vector<Token> cache_keys(std::vector<Token> tokens, std::span<const PlacedPicture> pictures);

// A picture's tokens have a row and a column, and the text after it goes on from the larger of its sides.
Position position_of(int place, std::span<const PlacedPicture> pictures);

}  // namespace qwick
