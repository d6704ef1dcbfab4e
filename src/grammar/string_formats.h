#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace qwick::grammar {

// Returns a pattern for the whole of a string of this `format`. A name that JSON Schema does not define is only an
// annotation, and has no pattern. A format that it defines and we cannot enforce is an Error.
std::optional<std::string> pattern_of_format(std::string_view format);

}  // namespace qwick::grammar
