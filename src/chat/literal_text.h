#pragma once

#include <string>
#include <string_view>

#include "text/marked_text.h"

// Templates look for tags in a message, and cut it there. A tag that is only quoted is hidden from them by a
// noncharacter after its "<", which Unicode keeps for such private uses, and that is taken out of the rendered prompt.
namespace qwick {

std::string hide_think_tags(std::string_view text);
std::string hide_all_tags(std::string_view text);

// The tags come back as text that spells no token.
MarkedText reveal_tags(MarkedText prompt);

}  // namespace qwick
