#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace qwick {

// Passes a stream of whole characters on, up to the first stop string to be completed.
class StopStrings {
 public:
  // A stop string that is empty or not UTF-8 is an Error.
  explicit StopStrings(std::vector<std::string> stops, bool include_stop = false);

  // Returns the text that can no longer turn out to be part of a stop string, and holds back the rest.
  std::string push(std::string_view text);
  // Returns the text that was held back. Call it when no more will come.
  std::string finish();
  bool stopped() const { return !met_.empty(); }
  const std::string& met() const { return met_; }

 private:
  std::vector<std::string> stops_;
  bool include_stop_;
  std::string held_;
  std::string met_;
};

}  // namespace qwick
