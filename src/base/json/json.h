#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "qwick/error.h"

namespace qwick {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 64;

// Throws an Error of the given kind that names `origin` if the text is not JSON or nests too deeply.
Json parse_json(std::string_view text, std::string_view origin, ErrorKind kind);

}  // namespace qwick
