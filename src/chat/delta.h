#pragma once

#include <utility>

#include "qwick/types.h"

namespace qwick {

// Appends `more` to `delta`, merging consecutive pieces of the same tool call.
inline void append(Delta& delta, Delta more) {
  delta.reasoning += more.reasoning;
  delta.text += more.text;
  for (ToolCallDelta& piece : more.tool_calls) {
    if (delta.tool_calls.empty() || delta.tool_calls.back().index != piece.index) {
      delta.tool_calls.push_back(std::move(piece));
    } else {
      delta.tool_calls.back().arguments += piece.arguments;
      delta.tool_calls.back().is_last = piece.is_last;
    }
  }
}

}  // namespace qwick
