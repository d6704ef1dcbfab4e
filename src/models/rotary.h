#pragma once

#include "formats/model/config.h"
#include "ops/operations.h"

namespace qwick {

// Plain RoPE, interleaved M-RoPE and YaRN, as one table.
Rotary make_rotary(const RopeConfig& config);

}  // namespace qwick
