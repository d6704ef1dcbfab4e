#pragma once

#include <cstdint>
#include <string_view>

#include "api/runner.h"

namespace qwick {

// A number that differs wherever cached pages or state would. Beside the description, it covers what the model computes
// for a page of tokens, so no change of kernels or layout can go unnoticed for want of a new version number.
std::uint64_t cache_identity(std::string_view description, LoadedModel& model);

// Nobody can find a salt that has the scope of one that they do not know.
CacheScope cache_scope(std::string_view salt);

}  // namespace qwick
