#pragma once

#include <optional>
#include <string_view>

#include "qwick/types.h"

// Clients that get thoughts in the content send them back there, with or without the tag that opened them.
namespace qwick {

struct InlineThoughts {
  std::string_view thoughts, answer;
};

// Splits the content into its leading thoughts and its answer. Returns nothing if the content does not begin with
// thoughts, even if it mentions their tags.
std::optional<InlineThoughts> find_inline_thoughts(std::string_view content);

// If an assistant's message ends inside its thoughts, returns those thoughts so that the model can continue them.
std::optional<std::string_view> find_unfinished_thoughts(const Message& message);

}  // namespace qwick
