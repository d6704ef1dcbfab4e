#pragma once

#include <span>
#include <vector>

#include "text/tokenizer.h"
#include "types/pixels.h"

// A template writes one token for each picture, and the model wants one for each part of it.
namespace qwick {

// Throws unless the template has marked every picture of the messages.
std::vector<Token> expand_pictures(std::vector<Token> tokens, std::span<const Message> messages,
                                   const Tokenizer& tokenizer);

// Where the pictures are in what that returned.
std::vector<PlacedPicture> place_pictures(std::span<const Token> tokens, std::span<const Message> messages,
                                          const Tokenizer& tokenizer);

}  // namespace qwick
