#include "base/os/mapped_file.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/error.h"

namespace qwick {

// The handler of a fault can take no lock, so watches form a list that only grows, and free ones are reused.
struct MappedFile::Watch {
  std::atomic<std::byte*> begin = nullptr;
  std::atomic<size_t> size = 0;  // 0 while it is free
  std::atomic<bool> has_faulted = false;
  Watch* next = nullptr;
};

namespace {

using Watch = MappedFile::Watch;

std::atomic<Watch*> watches = nullptr;

bool repair_watched(const void* faulting) {
  const auto address = reinterpret_cast<std::uintptr_t>(faulting);
  for (Watch* watch = watches; watch != nullptr; watch = watch->next) {
    std::byte* begin = watch->begin;
    const size_t size = watch->size;
    if (begin == nullptr || address - reinterpret_cast<std::uintptr_t>(begin) >= size) continue;
    watch->has_faulted = true;
    return replace_with_zeros(begin, size);
  }
  return false;
}

Watch& start_watching(const Mapping& mapping) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (watches == nullptr) catch_read_faults(repair_watched);
  Watch* watch = watches;
  while (watch != nullptr && watch->size != 0) watch = watch->next;
  if (watch == nullptr) watches = watch = new Watch{.next = watches};
  watch->has_faulted = false;
  watch->size = std::max<size_t>(mapping.size(), 1);
  watch->begin = mapping.data();
  return *watch;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path)
    : file_(File::open_to_read(path)),
      opened_(stamp_of(file_)),
      last_seen_(opened_),
      accepted_time_(opened_.modified),
      mapping_(Mapping::read_only(file_)),
      watch_(start_watching(mapping_)) {}

MappedFile::~MappedFile() {
  watch_.begin = nullptr;
  watch_.size = 0;
}

bool MappedFile::is_broken() const { return watch_.has_faulted || stamp_of(file_).size != opened_.size; }

bool MappedFile::was_written_to() const {
  const FileStamp now = stamp_of(file_);
  return watch_.has_faulted || now.size != opened_.size || now.modified != accepted_time_;
}

bool MappedFile::copy_to_huge_pages(std::string_view part) const {
  try {
    Mapping copy = Mapping::in_huge_pages(part.size());
    file_.read(part.data() - bytes().data(), {copy.data(), copy.size()});
    // A write that is undone in time leaves the file usable, but must not leave its mark in the copy.
    return stamp_of(file_).changed == opened_.changed && copy.move_over(part.data());
  } catch (const Error&) {
    return false;
  }
}

bool MappedFile::take_status_change() {
  const FileStamp before = std::exchange(last_seen_, stamp_of(file_));
  return last_seen_.modified != before.modified ||
         (last_seen_.changed != before.changed && last_seen_.links == before.links);
}

}  // namespace qwick
