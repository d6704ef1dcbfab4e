#pragma once

#include <span>
#include <vector>

#include "server/core/call.h"

// /api/generate returns its conversation as a list of numbers, which a client passes to its next call. Ours is each
// message's role and the tokens of its text, so the template sees a chat like any other, and nothing is stored here.
namespace qwick::server::ollama {

std::vector<Message> read_context(Call& call, const Field& context);
JsonText write_context(const Model& model, std::span<const Message> messages, const Reply& reply);

}  // namespace qwick::server::ollama
