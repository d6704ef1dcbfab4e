#pragma once

#include <string_view>

#include "grammar/dfa.h"
#include "grammar/regex_parser.h"

namespace qwick::grammar {

enum class Anchoring { kWholeText, kAnywhere };

// The texts in which the pattern matches. An Error leaves it to the caller to say which pattern. The result is
// right only for texts of up to `longest` characters, and can be far smaller for that.
Dfa compile_regex(std::string_view pattern, Anchoring anchoring, Effort& effort, int longest = kUnlimited);

}  // namespace qwick::grammar
