#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

namespace qwick::khronos {

// Estimates how long a device takes for an amount of work, which is counted in multiply-adds or their equivalent.
//
// The host only sees how long many kernels took together. But none of them can have taken longer than that, which gives
// an upper bound for each kernel, however much they differ in efficiency. The estimate is the lowest bound so far.
class Pace {
 public:
  // Until something has been measured, a kernel is taken to be as slow as attention may be on the smallest GPUs, whose
  // drivers also have the shortest watchdogs.
  static constexpr double kFirstSecondsPerWork = 1 / 4e8;

  // What one kernel did during a measurement.
  struct Usage {
    bool has_run = false;
    double least_work = 0;
  };

  Pace();

  // Kernels are numbered from 0, and the lists of usage are indexed by those numbers.
  double seconds_for(size_t kernel, double work) const;
  void lower(const std::vector<Usage>& usage, double seconds);
  // Forgets what has been measured, after work that took `factor` times its estimate, as when a GPU overheats.
  void raise(const std::vector<Usage>& usage, double factor);

  // Returns the time in seconds. Tests replace it.
  std::function<double()> clock;

 private:
  static constexpr double kUnknown = std::numeric_limits<double>::infinity();

  // Returns the seconds per work of a kernel that has not been measured.
  double guess() const;

  std::vector<std::optional<double>> seconds_per_work_;
  double least_seconds_per_work_ = kUnknown;  // of any kernel
};

}  // namespace qwick::khronos
