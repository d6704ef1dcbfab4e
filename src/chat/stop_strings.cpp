#include "chat/stop_strings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/strings/utf8.h"

namespace qwick {

StopStrings::StopStrings(std::vector<std::string> stops, bool include_stop)
    : stops_(std::move(stops)), include_stop_(include_stop) {
  for (const std::string& stop : stops_) {
    if (stop.empty()) fail(ErrorKind::kInvalidArgument, "stop holds an empty string");
    // Valid UTF-8 also guarantees that a match, whole or partial, never starts inside a character.
    if (find_invalid_utf8(stop) != std::string_view::npos) {
      fail(ErrorKind::kInvalidArgument, "the stop string \"{}\" is not valid UTF-8", stop);
    }
  }
}

std::string StopStrings::push(std::string_view text) {
  if (stopped()) return {};
  held_ += text;

  // Choosing by where a match ends gives the same answer however the text is cut.
  std::pair<size_t, size_t> end_and_start = {std::string::npos, 0};
  for (const std::string& stop : stops_) {
    const size_t start = held_.find(stop);
    if (start != std::string::npos) end_and_start = std::min(end_and_start, {start + stop.size(), start});
  }
  if (end_and_start.first != std::string::npos) {
    met_ = held_.substr(end_and_start.second, end_and_start.first - end_and_start.second);
    held_.resize(include_stop_ ? end_and_start.first : end_and_start.second);
    return finish();
  }

  const auto could_become_stop = [&](std::string_view tail) {
    return std::any_of(stops_.begin(), stops_.end(), [&](const std::string& stop) { return stop.starts_with(tail); });
  };
  size_t safe = 0;
  while (safe < held_.size() && !could_become_stop(std::string_view(held_).substr(safe))) ++safe;
  std::string passed = held_.substr(0, safe);
  held_.erase(0, safe);
  return passed;
}

std::string StopStrings::finish() { return std::exchange(held_, {}); }

}  // namespace qwick
