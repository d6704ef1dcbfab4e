#pragma once

#include <utility>
#include <vector>

#include "backends/khronos/device.h"

namespace qwick::khronos {

// What a launch costs, in multiply-adds or their equivalent.
struct Work {
  // The most that one work group does. It is 0 for the light kernels, which only pass over the activations.
  double of_group = 0;
  // If groups differ, this is how much they are sure to do, as a share of the most that they could.
  double least_share = 1;
  // If this is set, the next launch may do that share in place of this one, so only their sum is sure.
  bool is_pooled_with_next = false;
};

// Drivers reset a GPU that spends too long on one submission: Panfrost after 0.5 s, amdgpu and Windows after 2 s, and
// Intel's xe and Panthor after 5 s. So this cuts commands into parts by the device's pace, and measures that pace.
// A launch that is too long by itself is cut into pieces of its grid. No cut changes a result.
class Submitter {
 public:
  explicit Submitter(Device& device) : device_(device) {}

  // `work` has an entry for each command. The host waits once, or once for every kMostParts parts.
  void run(const Submission& whole, std::span<const Work> work);

 private:
  bool is_finished() const { return uncut_.empty() && next_ == commands_.size(); }
  // Moves commands to `parts_` until there are kMostParts parts, and returns their estimated seconds.
  double fill_parts();
  void halve_next_piece();
  void count_next_piece();
  void run_and_measure(Submission submission, double estimate);

  Device& device_;
  std::span<const Command> commands_;
  std::span<const Work> work_;
  size_t next_ = 0;
  std::vector<Command> uncut_;  // what is left of the command before `next_`, with the next piece last
  std::vector<Command> parts_;
  std::vector<Pace::Usage> usage_;  // of the measurement in progress
  // These are the kernel and the least work of each launch that has started, but may not be counted yet.
  std::vector<std::pair<size_t, double>> uncounted_;
  double measured_seconds_ = 0;
};

}  // namespace qwick::khronos
