#pragma once

#include <memory>

#include "ops/backend.h"

namespace qwick {

// What every fast operation is checked against. It has only the primitives, on one thread, with exactly decoded
// weights, sums in double precision and a 32-bit cache, and leaves all else to the defaults.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace qwick
