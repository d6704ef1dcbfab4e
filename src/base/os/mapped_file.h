#pragma once

#include <atomic>
#include <filesystem>
#include <string_view>

#include "base/os/file_stamp.h"
#include "base/os/mapping.h"

namespace qwick {

// A file that stays mapped while other programs may write to it. Reading a page that the file has lost, or that the
// disk cannot give, would kill the process. Here the whole mapping reads as zeros from then on, so what was
// computed from it counts only if was_written_to() is still false afterwards.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const File& file() const { return file_; }
  std::string_view bytes() const { return {mapping_.as<const char>(), mapping_.size()}; }

  // Returns whether the file's size has changed, or a page could not be read.
  bool is_broken() const;
  // Returns whether the file is broken, or has a new modification time. Removing the file, or renaming another over it,
  // leaves its contents to us and does not count.
  bool was_written_to() const;
  // Returns whether anything may have changed the file since the last call. The system does not tell a write from a
  // touch, nor a write whose time was set back from a chmod. Only one thread at a time may call this.
  bool take_status_change();
  // Call this after take_status_change() if the contents proved unchanged. The modification time that it saw then no
  // longer counts as new.
  void accept_status_change() { accepted_time_ = last_seen_.modified; }

  // Replaces whole huge pages of the mapping by a private copy at the same addresses, which other threads may be
  // reading. Returns false, and changes nothing, if the file has been touched since it was opened or there is no
  // memory.
  bool copy_to_huge_pages(std::string_view part) const;

  struct Watch;

 private:
  File file_;
  FileStamp opened_, last_seen_;
  std::atomic<std::int64_t> accepted_time_;
  Mapping mapping_;
  Watch& watch_;
};

}  // namespace qwick
