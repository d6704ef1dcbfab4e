#pragma once

#include <span>
#include <vector>

#include "base/json/ordered_json.h"
#include "chat/tools/toolbox.h"
#include "qwick/types.h"

// Makes what agents send back fit for a template.
namespace qwick {

// An object, also for arguments that are empty, encoded twice or cut off. Throws, naming `origin`, for any others.
OrderedJson read_arguments(const ToolCall& call, std::string_view origin);

// Templates show no ids, so a model pairs results with calls by their order.
std::vector<Message> with_results_in_order(std::span<const Message> messages);

// For a template that knows nothing of tools: they go into the system message, and calls into their message's text.
void spell_out_tools(std::vector<Message>& messages, const Toolbox* tools);

}  // namespace qwick
