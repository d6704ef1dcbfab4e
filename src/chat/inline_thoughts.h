#pragma once

#include <optional>
#include <string_view>

#include "qwick/types.h"

// Clients that get thoughts in the content send them back there, with or without the tag that opened them.
namespace qwick {

struct InlineThoughts {
  std::string_view thoughts, answer;
};

// Empty if the content does not begin with thoughts, though it may mention their tags.
std::optional<InlineThoughts> find_inline_thoughts(std::string_view content);

// The thoughts of an assistant's message that ends in them, for the model to go on with.
std::optional<std::string_view> find_unfinished_thoughts(const Message& message);

}  // namespace qwick
