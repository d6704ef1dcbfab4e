#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/local_server.h"

namespace qwick::cli {

struct BatchLine {
  std::string_view text;
  int number = 0;
};

struct LineResult {
  std::string json;     // the line of output
  std::string problem;  // empty if it was answered
  std::vector<std::string> warnings;
};

// Answers one line of the batch. Returns nothing if `stop` was set first.
std::optional<LineResult> answer_line(server::LocalServer& server, const BatchLine& line, const std::string& id,
                                      const std::atomic<bool>& stop);

}  // namespace qwick::cli
