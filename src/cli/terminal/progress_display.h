#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "qwick/types.h"

namespace qwick::cli {

// Writes to standard error: a bar on a terminal, and a line for each quarter elsewhere.
class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::string figures(const Progress& progress) const;
  void draw_bar(const Progress& progress);

  std::string activity_;
  Clock::time_point started_at_;
  std::uint64_t started_from_ = 0;  // not 0 for a resumed download, and left out of its speed
  Clock::time_point drawn_at_;
  int quarters_shown_ = 0;
  bool bar_is_up_ = false;
};

}  // namespace qwick::cli
