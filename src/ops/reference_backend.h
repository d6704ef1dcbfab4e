#pragma once

#include <memory>

#include "ops/backend.h"

namespace qwick {

// The plain twin of every fast operation, and their specification: one thread, exactly decoded weights, sums in double
// precision and a 32-bit cache.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace qwick
