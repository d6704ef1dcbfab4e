#include "base/os/file.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/os/file_stamp.h"
#include "base/os/windows/win32.h"
// This needs windows.h first.
#include <winternl.h>

namespace qwick {
namespace {

constexpr size_t kMostBytesPerCall = 1 << 30;
// Windows' locks keep others from reading and writing, so the byte that is locked lies beyond any file's end.
constexpr std::uint64_t kLockedByte = 1ULL << 62;

bool take_lock(const File& file, DWORD flags) {
  OVERLAPPED place = at_offset(kLockedByte);
  return LockFileEx(handle_of(file), LOCKFILE_EXCLUSIVE_LOCK | flags, 0, 1, 0, &place) != 0;
}

// GetFileInformationByHandle() would give all of this at once, but it also asks the volume, and a served model's file
// is examined at every step.
template <class Record>
Record examine(const File& file, FILE_INFO_BY_HANDLE_CLASS which) {
  Record record{};
  if (GetFileInformationByHandleEx(handle_of(file), which, &record, sizeof(record)) == 0) {
    fail_to("examine", file.path(), last_error());
  }
  return record;
}

// Returns what other systems call the inode, or 0 on a file system that has none.
std::uint64_t index_of(HANDLE handle) {
  IO_STATUS_BLOCK status{};
  std::uint64_t index = 0;
  NtQueryInformationFile(handle, &status, &index, sizeof(index), FileInternalInformation);
  return index;
}

// Windows counts tenths of a microsecond since 1601, and FAT keeps no time of change at all.
std::int64_t nanoseconds(LARGE_INTEGER time) {
  constexpr std::uint64_t kUnixEpoch = 116'444'736'000'000'000;
  return static_cast<std::int64_t>((time.QuadPart - kUnixEpoch) * 100);
}

}  // namespace

File::File(std::filesystem::path path, Access access) : path_(std::move(path)) {
  OwnedHandle opened = access == Access::kRead ? open_handle(path_, GENERIC_READ)
                                               : open_handle(path_, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
  if (!opened) fail_to("open", path_, last_error());
  handle_ = reinterpret_cast<Handle>(opened.release());
}

File::~File() {
  if (handle_ != kNoHandle) CloseHandle(handle_of(*this));
}

bool File::is_regular() const {
  return GetFileType(handle_of(*this)) == FILE_TYPE_DISK &&
         examine<FILE_STANDARD_INFO>(*this, FileStandardInfo).Directory == 0;
}

std::uint64_t File::size() const { return examine<FILE_STANDARD_INFO>(*this, FileStandardInfo).EndOfFile.QuadPart; }

size_t File::read_some(std::uint64_t offset, std::span<std::byte> out) const {
  OVERLAPPED place = at_offset(offset);
  DWORD count = 0;
  if (ReadFile(handle_of(*this), out.data(), std::min(out.size(), kMostBytesPerCall), &count, &place) == 0 &&
      GetLastError() != ERROR_HANDLE_EOF) {
    fail_to("read", path_, last_error());
  }
  return count;
}

size_t File::write_some(std::uint64_t offset, std::span<const std::byte> bytes) {
  OVERLAPPED place = at_offset(offset);
  DWORD count = 0;
  if (WriteFile(handle_of(*this), bytes.data(), std::min(bytes.size(), kMostBytesPerCall), &count, &place) == 0) {
    fail_to("write", path_, last_error());
  }
  return count;
}

// Windows takes such hints only for mapped memory.
void File::prefetch(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {}

void File::resize(std::uint64_t size) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  if (SetFileInformationByHandle(handle_of(*this), FileEndOfFileInfo, &end, sizeof(end)) == 0) {
    fail_to("write", path_, last_error());
  }
}

void File::sync() {
  if (FlushFileBuffers(handle_of(*this)) == 0) fail_to("write", path_, last_error());
}

bool File::try_lock() { return take_lock(*this, LOCKFILE_FAIL_IMMEDIATELY) || GetLastError() != ERROR_LOCK_VIOLATION; }

void File::lock() { take_lock(*this, 0); }

bool File::is_still_at_its_path() const {
  const OwnedHandle named = open_handle(path_, FILE_READ_ATTRIBUTES);
  return named && index_of(named.get()) == index_of(handle_of(*this));
}

FileStamp stamp_of(const File& file) {
  const auto status = examine<FILE_STANDARD_INFO>(file, FileStandardInfo);
  const auto times = examine<FILE_BASIC_INFO>(file, FileBasicInfo);
  return {.inode = index_of(handle_of(file)),
          .size = static_cast<std::uint64_t>(status.EndOfFile.QuadPart),
          .links = status.NumberOfLinks,
          .modified = nanoseconds(times.LastWriteTime),
          .changed = nanoseconds(times.ChangeTime)};
}

}  // namespace qwick
