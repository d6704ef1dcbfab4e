#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace qwick::jinja {

Block parse(std::string_view source);

}  // namespace qwick::jinja
