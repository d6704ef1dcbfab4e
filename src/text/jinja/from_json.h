#pragma once

#include <nlohmann/json_fwd.hpp>

#include "text/jinja/value.h"
#include "text/marked_text.h"

namespace qwick::jinja {

// Keys keep their order, and every string and key gets the origin. An integer beyond 64 signed bits becomes a float.
Value from_json(const nlohmann::ordered_json& json, Origin origin);

}  // namespace qwick::jinja
