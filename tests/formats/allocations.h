#pragma once

#include <cstddef>

namespace qwick::test {

// The largest single allocation since the last call.
size_t take_largest_allocation();

}  // namespace qwick::test
