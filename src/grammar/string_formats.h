#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace qwick::grammar {

// A pattern for the whole of a string of this `format`. A name that JSON Schema does not define is a note for people,
// and has none. One that it defines and we cannot enforce is an Error.
std::optional<std::string> pattern_of_format(std::string_view format);

}  // namespace qwick::grammar
