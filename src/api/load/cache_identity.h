#pragma once

#include <cstdint>
#include <string_view>

#include "api/runner.h"

namespace qwick {

// Returns a number that differs whenever the contents of cached pages or slots would. Besides the model's description,
// it covers what the model computes for a page of tokens, so a change of kernels or layout is noticed without a new
// version number.
std::uint64_t cache_identity(std::string_view description, LoadedModel& model);

// Hashes a salt into a scope. Without knowing a salt, nobody can find another salt that has the same scope.
CacheScope cache_scope(std::string_view salt);

}  // namespace qwick
