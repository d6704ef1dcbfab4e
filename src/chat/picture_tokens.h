#pragma once

#include <span>
#include <vector>

#include "text/tokenizer.h"
#include "types/pixels.h"

// A template writes one <|image_pad|> for each picture, but the model needs one for each of the picture's tokens.
namespace qwick {

// Repeats each picture's pad token as often as needed. Throws unless the template has marked every picture of the
// messages.
std::vector<Token> expand_pictures(std::vector<Token> tokens, std::span<const Message> messages,
                                   const Tokenizer& tokenizer);

// Finds the pictures in the tokens that expand_pictures() returned.
std::vector<PlacedPicture> place_pictures(std::span<const Token> tokens, std::span<const Message> messages,
                                          const Tokenizer& tokenizer);

}  // namespace qwick
