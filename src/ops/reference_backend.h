#pragma once

#include <memory>

#include "ops/backend.h"

namespace qwick {

// Makes the back end that every fast operation is checked against. It implements only the primitives, on one thread,
// with exactly decoded weights, sums in double precision and a 32-bit cache, and leaves all else to the defaults.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace qwick
