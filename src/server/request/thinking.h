#pragma once

#include "qwick/model.h"
#include "server/core/call.h"

namespace qwick::server {

// Every client has its own way of switching and capping thoughts, and each way works on every route. Switches that
// contradict one another are refused. Returns whether the client wants to see the thoughts.
bool read_thinking(Call& call, const Field& body, GenerateOptions& options);

// Switches thinking on or off for a request that asked for it in `field`.
void switch_thinking(Call& call, bool enabled, const std::string& field, GenerateOptions& options);

}  // namespace qwick::server
