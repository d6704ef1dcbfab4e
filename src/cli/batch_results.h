#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace qwick::cli {

// The output of a batch, which is also its journal. An answer is appended as soon as it is there, under an id that
// stands for its request. Failures are cheap to repeat and may depend on the options, so they wait for the end.
class BatchResults {
 public:
  static constexpr std::string_view kIdPrefix = "batch_req_";

  // Takes up what an earlier run has left, and throws if the file holds anything else. A pipe, a device or "-" gets
  // each line as it comes, and cannot be resumed.
  BatchResults(const std::string& path, std::span<const std::string> ids, bool overwrite);

  bool has_answer(size_t index) const { return places_[index].size > 0; }
  // A line has no line feed.
  void add_answer(size_t index, const std::string& line);
  void add_failure(size_t index, std::string line);
  // Rewrites the file in the order of the requests.
  void finish();

 private:
  struct Place {
    std::uint64_t offset = 0;
    size_t size = 0;
  };

  void resume(std::span<const std::string> ids);
  void write_through(const std::string& line) const;

  std::optional<PartialFile> ordered_;  // whose lock keeps out a second run
  std::optional<File> journal_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> device_{nullptr, std::fclose};
  int descriptor_ = -1;    // where there is no journal
  std::uint64_t end_ = 0;  // of the journal's last whole line
  std::vector<Place> places_;
  std::vector<std::string> failures_;
};

}  // namespace qwick::cli
