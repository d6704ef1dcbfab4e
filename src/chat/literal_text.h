#pragma once

#include <string>
#include <string_view>

#include "text/marked_text.h"

// Templates look for tags in a message, and cut it there. These functions hide a tag that is only quoted by putting a
// Unicode noncharacter after its "<". reveal_tags() takes it out of the rendered prompt again.
namespace qwick {

std::string hide_think_tags(std::string_view text);
std::string hide_all_tags(std::string_view text);

// Restores the hidden tags as plain text, which the tokenizer does not turn into the tags' own tokens.
MarkedText reveal_tags(MarkedText prompt);

}  // namespace qwick
