#pragma once

#include <optional>

#include "server/json/field.h"

namespace qwick::server::openai {

struct Thinking {
  std::optional<bool> enabled;
  std::string switch_field;   // the one that said so
  std::optional<int> budget;  // in tokens; the largest int is no limit
  bool is_shown = true;
};

// Every client has its own way of saying these things. Switches that contradict one another are refused.
Thinking read_thinking(const Field& body);

}  // namespace qwick::server::openai
