#pragma once

#include <cstdint>
#include <string_view>

namespace qwick {

// Lines go to standard error, made printable. Details show only after show_log_details(true).
void log_detail(std::string_view line);
void log_notice(std::string_view line);
void show_log_details(bool show);

// While one exists, a background thread writes the lines, so that no other thread waits for a standard error that
// nobody reads. Lines that find the queue full are dropped and counted.
class BackgroundLog {
 public:
  BackgroundLog();
  BackgroundLog(const BackgroundLog&) = delete;
  BackgroundLog& operator=(const BackgroundLog&) = delete;
  // Gives the queued lines a moment to get out.
  ~BackgroundLog();

  static std::uint64_t dropped_lines();
};

}  // namespace qwick
