#include "base/log.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "base/fmt.h"
#include "base/os/streams.h"
#include "base/strings/utf8.h"

namespace qwick {
namespace {

constexpr size_t kMaxQueuedBytes = 256 << 10;
constexpr std::chrono::seconds kLastChance{1};

struct Queue {
  std::mutex mutex;
  std::condition_variable changed;
  int users = 0;
  bool has_writer = false;
  std::string lines;
  std::uint64_t dropped = 0;
  std::uint64_t reported = 0;  // of the dropped lines
};

// It is never destroyed, since its writer may be stuck when the process ends.
Queue& queue() {
  static Queue& instance = *new Queue;
  return instance;
}

std::atomic<bool> shows_details = false;

// This avoids stdio, whose lock a stuck writer would hold against exit().
void write_out(std::string_view text) {
  [[maybe_unused]] const std::error_code nowhere_to_report = write_all(kStandardError, text, IfFull::kFail);
}

std::string as_line(std::string_view text) { return fmt::format("qwick: {}\n", printable_line(text)); }

void write_queued_lines() {
  Queue& log = queue();
  std::unique_lock lock(log.mutex);
  for (;;) {
    log.changed.wait(lock, [&] { return !log.lines.empty() || log.users == 0; });
    if (log.lines.empty()) break;
    std::string lines = std::exchange(log.lines, {});
    if (const std::uint64_t count = log.dropped - std::exchange(log.reported, log.dropped); count > 0) {
      lines += as_line(fmt::format("{} lines of the log were dropped, since standard error was not being read", count));
    }
    lock.unlock();
    write_out(lines);
    lock.lock();
  }
  log.has_writer = false;
  log.changed.notify_all();
}

}  // namespace

void log_detail(std::string_view line) {
  if (shows_details) log_notice(line);
}

void log_notice(std::string_view line) {
  const std::string text = as_line(line);
  Queue& log = queue();
  std::unique_lock lock(log.mutex);
  if (!log.has_writer) {
    lock.unlock();
    write_out(text);
  } else if (log.lines.size() < kMaxQueuedBytes) {
    log.lines += text;
    log.changed.notify_all();
  } else {
    ++log.dropped;
  }
}

void show_log_details(bool show) { shows_details = show; }

BackgroundLog::BackgroundLog() {
  Queue& log = queue();
  const std::lock_guard lock(log.mutex);
  if (!log.has_writer) std::thread(write_queued_lines).detach();
  log.has_writer = true;
  ++log.users;
}

// If the writer thread is still stuck after the wait, it stays in charge, so that the process's last lines do not block
// either.
BackgroundLog::~BackgroundLog() {
  Queue& log = queue();
  std::unique_lock lock(log.mutex);
  if (--log.users > 0) return;
  log.changed.notify_all();
  log.changed.wait_for(lock, kLastChance, [&] { return !log.has_writer; });
}

std::uint64_t BackgroundLog::dropped_lines() {
  const std::lock_guard lock(queue().mutex);
  return queue().dropped;
}

}  // namespace qwick
