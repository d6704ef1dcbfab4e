#pragma once

#include <span>

#include "server/core/call.h"

namespace qwick::server {

// What a route's /render twin answers: the prompt's ids, by which vllm-router picks the worker that has it cached.
JsonText rendering_of(Call& call, std::span<const Token> prompt);

}  // namespace qwick::server
