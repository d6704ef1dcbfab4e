#include "base/os/file.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/folders.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

File open_locked(const fs::path& path) {
  for (;;) {
    File file = File::open_to_write(path);
    if (!file.try_lock()) {
      log_notice(fmt::format("waiting for another process that is writing {}", path));
      file.lock();
    }
    // The lock's last holder may have renamed or removed the file that we opened.
    if (file.is_still_at_its_path()) return file;
  }
}

void require_possible_name(const fs::path& path) {
  if (const std::optional<std::string> fault = find_fault_in_name(path)) {
    fail(ErrorKind::kInvalidArgument, "cannot create {}: {}", path, *fault);
  }
}

}  // namespace

File File::open_to_read(const fs::path& path) {
  File file(path, Access::kRead);
  if (!file.is_regular()) fail(ErrorKind::kIo, "cannot read {}: it is not a file", path);
  return file;
}

File File::open_to_write(const fs::path& path) {
  require_possible_name(path);
  if (path.has_parent_path()) make_folders(path.parent_path());
  return {path, Access::kWrite};
}

File::File(File&& other) noexcept : path_(std::move(other.path_)), handle_(std::exchange(other.handle_, kNoHandle)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(handle_, other.handle_);
  return *this;
}

void File::read(std::uint64_t offset, std::span<std::byte> out) const {
  for (size_t done = 0; done < out.size();) {
    const size_t count = read_some(offset + done, out.subspan(done));
    if (count == 0) fail(ErrorKind::kIo, "cannot read {}: it ends before byte {}", path_, offset + out.size());
    done += count;
  }
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) done += write_some(offset + done, bytes.subspan(done));
}

PartialFile::PartialFile(fs::path final_path, IfAbandoned if_abandoned)
    : final_path_(std::move(final_path)),
      if_abandoned_(if_abandoned),
      file_(open_locked(with_suffix(final_path_, ".partial"))) {
  if (if_abandoned_ == IfAbandoned::kRemove) file_.resize(0);
}

PartialFile::~PartialFile() {
  if (committed_) return;
  std::error_code ignored;
  if (if_abandoned_ == IfAbandoned::kRemove || fs::is_empty(file_.path(), ignored)) remove_file(file_.path(), ignored);
}

void PartialFile::require_space(std::uint64_t final_size) const {
  std::error_code error;
  const fs::space_info space = fs::space(file_.path(), error);
  const std::uint64_t needed = final_size - std::min(final_size, file_.size());
  // Some network file systems report no capacity at all.
  if (error || space.capacity == 0 || space.available >= needed) return;
  fail(ErrorKind::kIo, "the disk is too full for {}: it needs {} and {} is free; make room, or choose another folder",
       final_path_, format_bytes(needed), format_bytes(space.available));
}

void PartialFile::commit() {
  file_.sync();
  commit_unsynced();
}

void PartialFile::commit_unsynced() {
  std::error_code error;
  rename_over(file_.path(), final_path_, error);
  if (error) fail_to("create", final_path_, error);
  committed_ = true;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_tree(path_, ignored);
}

void make_folders(const fs::path& path) {
  require_possible_name(path);
  // Another process that tidies up may remove an empty folder just before we create the next one in it.
  constexpr int kAttempts = 4;
  std::error_code error;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    fs::create_directories(path, error);
    if (error != std::errc::no_such_file_or_directory) break;
  }
  if (error) fail(ErrorKind::kIo, "cannot create the folder {}: {}", path, error.message());
}

std::string read_file(const fs::path& path, std::uint64_t limit) {
  const File file = File::open_to_read(path);
  const std::uint64_t size = file.size();
  if (size > limit) {
    fail(ErrorKind::kUnsupported, "{} holds {}, and the limit is {}", path, format_bytes(size), format_bytes(limit));
  }
  std::string contents(size, '\0');
  file.read(0, std::as_writable_bytes(std::span(contents)));
  return contents;
}

std::uint64_t total_bytes(std::span<const fs::path> files) {
  std::uint64_t total = 0;
  for (const fs::path& file : files) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(file, error);
    if (!error) total += size;
  }
  return total;
}

void fail_to(std::string_view action, const fs::path& path, std::error_code cause) {
  const bool missing = cause == std::errc::no_such_file_or_directory || cause == std::errc::not_a_directory;
  fail(missing ? ErrorKind::kNotFound : ErrorKind::kIo, "cannot {} {}: {}", action, path,
       cause == std::errc::no_space_on_device ? "the disk is full" : cause.message());
}

void fail_for(const fs::filesystem_error& error) {
  fail(ErrorKind::kIo, "cannot use {}: {}", error.path1(), error.code().message());
}

std::string format_bytes(std::uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (bytes >= 1U << 30) return fmt::format("{:.2f} GiB", value / (1U << 30));
  if (bytes >= 1U << 20) return fmt::format("{:.1f} MiB", value / (1U << 20));
  if (bytes >= 1U << 10) return fmt::format("{:.1f} KiB", value / (1U << 10));
  return fmt::format("{} bytes", bytes);
}

}  // namespace qwick
