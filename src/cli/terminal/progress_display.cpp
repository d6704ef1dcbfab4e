#include "cli/terminal/progress_display.h"

#include <algorithm>

#include "base/log.h"
#include "base/os/file.h"
#include "base/strings/utf8.h"
#include "cli/terminal/console.h"

#include "base/fmt.h"

namespace qwick::cli {
namespace {

constexpr std::uint64_t kSmallestShown = 4 << 20;
constexpr std::chrono::milliseconds kRedrawTime{100};

int share_of(const Progress& progress, int whole) {
  return static_cast<int>(std::min(progress.done, progress.total) * whole / progress.total);
}

}  // namespace

ProgressDisplay::~ProgressDisplay() {
  if (bar_is_up_) standard_error().write("\n");
}

void ProgressDisplay::show(const Progress& progress) {
  if (progress.total < kSmallestShown) return;
  if (progress.activity != activity_ || progress.done < started_from_) {
    activity_ = progress.activity;
    started_at_ = Clock::now();
    started_from_ = progress.done;
    drawn_at_ = {};
    quarters_shown_ = -1;
  }
  if (standard_error().is_capable()) {
    if (progress.done == progress.total || Clock::now() - drawn_at_ >= kRedrawTime) draw_bar(progress);
  } else if (const int quarters = share_of(progress, 4); quarters > quarters_shown_) {
    quarters_shown_ = quarters;
    log_notice(fmt::format("{} {}", activity_, figures(progress)));
  }
}

std::string ProgressDisplay::figures(const Progress& progress) const {
  std::string text = fmt::format("{:3}% of {}", share_of(progress, 100), format_bytes(progress.total));
  const double seconds = std::chrono::duration<double>(Clock::now() - started_at_).count();
  if (seconds < 1 || progress.done == started_from_) return text;
  const double speed = static_cast<double>(progress.done - started_from_) / seconds;
  text += fmt::format(", {}/s", format_bytes(static_cast<std::uint64_t>(speed)));
  if (progress.done >= progress.total) return text;
  const auto left = static_cast<std::uint64_t>(static_cast<double>(progress.total - progress.done) / speed);
  return text + fmt::format(", {}:{:02} left", left / 60, left % 60);
}

void ProgressDisplay::draw_bar(const Progress& progress) {
  constexpr int kFiguresWidth = 48;
  constexpr int kLongestBar = 30;
  const std::string activity = printable_line(activity_);
  const int width =
      std::min(kLongestBar, standard_error().columns() - static_cast<int>(activity.size()) - kFiguresWidth);
  const std::string bar = width > 0 ? fmt::format(" [{:<{}}]", std::string(share_of(progress, width), '='), width) : "";
  bar_is_up_ = progress.done < progress.total;
  drawn_at_ = Clock::now();
  // Wrapping is off while it is drawn, since a carriage return goes back only one row.
  standard_error().write(
      fmt::format("\r\x1b[?7l{}{} {}\x1b[K\x1b[?7h{}", activity, bar, figures(progress), bar_is_up_ ? " " : "\n"));
}

}  // namespace qwick::cli
