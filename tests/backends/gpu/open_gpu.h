#pragma once

#include <memory>

#include "ops/backend.h"

namespace qwick::test {

// The tests in this folder are for every GPU back end, and each program links its own.
std::unique_ptr<Backend> open_gpu();

}  // namespace qwick::test
