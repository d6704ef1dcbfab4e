#pragma once

#include <array>
#include <compare>
#include <string_view>

namespace qwick::khronos {

#define CONSTANT(name, value) inline constexpr int name = value;
#define STRUCT(name) struct name
#include "backends/khronos/kernels/parts/interface.kernel"
#undef CONSTANT
#undef STRUCT

struct Variant {
#define DECLARE_FIELD(id, field, name) int field = 0;
  VARIANT(DECLARE_FIELD)
#undef DECLARE_FIELD

  // Returns the fields in the order of their ids.
  auto values() const {
#define LIST_FIELD(id, field, name) field,
    return std::array{VARIANT(LIST_FIELD)};
#undef LIST_FIELD
  }
  auto operator<=>(const Variant&) const = default;
};
#undef VARIANT

// A kernel and the constants that specialise it, which together compile to one pipeline.
struct Program {
  std::string_view kernel;  // a literal: the stem of a file in kernels/
  Variant variant;

  auto operator<=>(const Program&) const = default;
};

}  // namespace qwick::khronos
