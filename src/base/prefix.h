#pragma once

#include <algorithm>
#include <span>

#include "qwick/types.h"

namespace qwick {

inline int common_length(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

}  // namespace qwick
