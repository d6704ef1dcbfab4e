#include "api/devices/guarded_test.h"

#include <atomic>
#include <future>
#include <optional>
#include <system_error>
#include <thread>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/file.h"
#include "base/os/paths.h"

namespace qwick {
namespace {

constexpr std::uint64_t kMostUnfinished = 2;

// Counts a test's unfinished runs in the size of a file. The file is locked, so that no other process takes a run that
// is under way for one that crashed. Where it cannot be written, nothing is counted.
class CrashMarker {
 public:
  explicit CrashMarker(const GuardedTest& test) {
    if (test.folder.empty()) return;
    const std::string name = fmt::format("self-test-{:016x}", checksum(test.subject + test.conditions));
    unless_it_fails([&] {
      file_.emplace(test.folder / to_path(name), PartialFile::IfAbandoned::kKeepToResume);
      unfinished_ = file_->file().size();
    });
  }

  std::uint64_t unfinished() const { return unfinished_; }
  void set(std::uint64_t unfinished) {
    if (file_) unless_it_fails([&] { file_->file().resize(unfinished); });
  }

 private:
  static void unless_it_fails(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      log_detail(fmt::format("a crash of the self-test would not be remembered: {}", error.what()));
    }
  }

  std::optional<PartialFile> file_;
  std::uint64_t unfinished_ = 0;
};

Finding run_in_thread(const GuardedTest& test, CrashMarker& marker) {
  const auto parts = std::make_shared<std::atomic<int>>(0);
  std::packaged_task task([parts, body = test.body] { return body([&] { ++*parts; }); });
  std::future<Finding> finding = task.get_future();
  std::thread thread;
  try {
    thread = std::thread(std::move(task));
  } catch (const std::system_error& error) {
    marker.set(0);
    return {test.subject, fmt::format("cannot start a thread: {}", error.what()), false};
  }
  for (int seen = 0; finding.wait_for(test.patience) == std::future_status::timeout; seen = *parts) {
    if (*parts != seen) continue;
    thread.detach();
    marker.set(kMostUnfinished);
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(test.patience);
    return {test.subject, fmt::format("the driver did not answer for {} seconds", seconds.count()), false};
  }
  thread.join();
  marker.set(0);
  return finding.get();
}

}  // namespace

Finding GuardedTest::run() const {
  CrashMarker marker(*this);
  if (marker.unfinished() >= kMostUnfinished) {
    return {subject, "it crashed or hung at an earlier start; `qwick doctor` tries it again", false};
  }
  marker.set(marker.unfinished() + 1);
  return run_in_thread(*this, marker);
}

Finding GuardedTest::run_again() const {
  CrashMarker marker(*this);
  marker.set(marker.unfinished() + 1);
  return run_in_thread(*this, marker);
}

}  // namespace qwick
