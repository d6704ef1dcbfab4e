#pragma once

#include "qwick/model.h"
#include "server/core/call.h"

namespace qwick::server::openai {

void read_tools(Call& call, const Field& body, GenerateOptions& options);
// For a route that has no use for them.
void refuse_tools(Call& call, const Field& body);

// These two take the flat objects of the Responses API as well.
void read_tool_choice(const Field& body, GenerateOptions& options);
void read_response_format(Call& call, const Field& format, GenerateOptions& options);

// response_format, or any of vLLM's fields.
void read_format(Call& call, const Field& body, GenerateOptions& options);

// What the model calls a function in a namespace.
std::string qualified_name(const Field& space, const std::string& name);

}  // namespace qwick::server::openai
