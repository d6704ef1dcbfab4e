#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace qwick::server {

// Templates print objects, so the order of their members shapes the prompt.
using JsonTree = nlohmann::ordered_json;

// Throws a Refusal, which does not quote the text, unless it is JSON within the limits and repeats no name in an
// object.
JsonTree parse_tree(std::string_view text, size_t max_values);

}  // namespace qwick::server
