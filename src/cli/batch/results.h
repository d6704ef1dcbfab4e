#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/os/file.h"
#include "base/os/streams.h"

namespace qwick::cli {

// The output of a batch, which is also its journal. An answer is appended as soon as it is there, under an id that
// stands for its request. Failures are cheap to repeat and may depend on the options, so they wait for the end.
class BatchResults {
 public:
  static constexpr std::string_view kIdPrefix = "batch_req_";
  // In an id, kOptionsMark precedes a digest of the options that the answer was made with, and kWeightsMark a digest of
  // the weights. Ids that the first release wrote have neither.
  static constexpr char kOptionsMark = '-', kWeightsMark = '_';

  // Takes up what an earlier run has left, and throws if the file holds anything else. A pipe, a device or "-" gets
  // each line as it comes, and cannot be resumed. A file that is to be overwritten is kept as NAME.overwritten until
  // the batch is finished with no failure.
  BatchResults(const std::string& path, std::span<const std::string> ids, bool overwrite);

  bool has_answer(size_t index) const { return places_[index].size > 0; }
  // These count the answers from earlier runs that were made with other options, or with other weights.
  size_t count_with_other_options() const { return with_other_options_; }
  size_t count_with_other_weights(std::string_view mark) const;
  // `line` must not contain a line feed.
  void add_answer(size_t index, const std::string& line);
  void add_failure(size_t index, std::string line);
  // Rewrites the file in the order of the requests.
  void finish();
  // Returns advice on how to resume a run that stops before finish().
  std::string_view how_to_go_on() const;

 private:
  struct Place {
    std::uint64_t offset = 0;
    size_t size = 0;
  };

  void resume(std::span<const std::string> ids);
  void back_up_old_output();
  void write_through(const std::string& line) const;

  std::optional<PartialFile> ordered_;  // The final, sorted output. Its lock keeps out a second run.
  std::optional<File> journal_;
  Stream device_;
  Descriptor descriptor_ = -1;  // where there is no journal
  size_t with_other_options_ = 0;
  std::vector<std::string> weights_marks_;  // of the earlier answers that have one
  bool overwrites_;
  bool holds_old_output_ = false;
  std::uint64_t end_ = 0;  // of the journal's last whole line
  std::vector<Place> places_;
  std::vector<std::string> failures_;
};

}  // namespace qwick::cli
