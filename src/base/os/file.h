#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace qwick {

// An open regular file. Failures throw an Error that names the path and the cause.
class File {
 public:
  // The system's own name for the open file, which only the code of this folder can use.
  using Handle = std::intptr_t;
  static constexpr Handle kNoHandle = -1;

  static File open_to_read(const std::filesystem::path& path);
  // Creates the file and its folders if they are missing, and keeps what it holds.
  static File open_to_write(const std::filesystem::path& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  Handle handle() const { return handle_; }
  std::uint64_t size() const;

  // Both move every byte or throw, and may be called from several threads at once.
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes);

  // Asks the system to read just these bytes into its cache, and does not wait for them.
  void prefetch(std::uint64_t offset, std::uint64_t size) const;
  void resize(std::uint64_t size);
  void make_private();  // to its owner
  // Waits until the disk has what was written.
  void sync();

  // The lock ends when the file is closed, and hinders only others who ask for it. The first returns false if one of
  // them has it. On a file system without locks, both go on unguarded.
  bool try_lock();
  void lock();
  // Returns false once the file has been renamed or removed.
  bool is_still_at_its_path() const;

 private:
  enum class Access { kRead, kWrite };
  File(std::filesystem::path path, Access access);
  bool is_regular() const;
  // Both return how many bytes they have moved, which for a read is 0 only at the end.
  size_t read_some(std::uint64_t offset, std::span<std::byte> out) const;
  size_t write_some(std::uint64_t offset, std::span<const std::byte> bytes);

  std::filesystem::path path_;
  Handle handle_ = kNoHandle;
};

// A file that takes its final name only when it is complete. Until then it is "<name>.partial", locked so that two
// processes never write it at once: the second waits, and should then check whether the first has done the work.
class PartialFile {
 public:
  enum class IfAbandoned { kRemove, kKeepToResume };

  PartialFile(std::filesystem::path final_path, IfAbandoned if_abandoned);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  File& file() { return file_; }
  // Fails early, with both numbers, if the disk cannot hold the file at this size.
  void require_space(std::uint64_t final_size) const;
  void commit();
  // Commits without waiting for the disk. Use it only for a file whose reader checks it, and can do without it.
  void commit_unsynced();

 private:
  std::filesystem::path final_path_;
  IfAbandoned if_abandoned_;
  File file_;
  bool committed_ = false;
};

// A new folder that only this user can enter, and that is removed with all that it holds when this object goes.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Creates a folder and those above it, unless they exist.
void make_folders(const std::filesystem::path& path);

// Creates a folder that only this user can enter, unless it exists. Throws if someone else has put something in its
// place.
void make_private_folder(const std::filesystem::path& path);

// Reads a whole file, and throws if it is longer than `limit`.
std::string read_file(const std::filesystem::path& path, std::uint64_t limit);

// Adds up the sizes of those files that exist.
std::uint64_t total_bytes(std::span<const std::filesystem::path> files);

// Throws "cannot ACTION PATH: CAUSE".
[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path, std::error_code cause);
[[noreturn]] void fail_for(const std::filesystem::filesystem_error& error);

// Runs code that uses std::filesystem, and turns what that throws into an Error.
template <class Work>
auto with_file_errors(const Work& work) {
  try {
    return work();
  } catch (const std::filesystem::filesystem_error& error) {
    fail_for(error);
  }
}

// Such as "1.25 GiB".
std::string format_bytes(std::uint64_t bytes);

}  // namespace qwick
