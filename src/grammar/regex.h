#pragma once

#include <string_view>

#include "grammar/dfa.h"

namespace qwick::grammar {

enum class Anchoring { kWholeText, kAnywhere };

// The texts in which the pattern matches. An Error leaves it to the caller to say which pattern.
Dfa compile_regex(std::string_view pattern, Anchoring anchoring, Effort& effort);

}  // namespace qwick::grammar
