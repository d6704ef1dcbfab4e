#include "base/os/direct_file.h"

#include "base/os/windows/win32.h"

namespace qwick {

// Without FILE_FLAG_OVERLAPPED, Windows would let only one thread at a time read through the handle.
DirectFile::DirectFile(const File& file)
    : file_(file),
      handle_(reinterpret_cast<File::Handle>(
          ReOpenFile(handle_of(file), GENERIC_READ, kShareAll, FILE_FLAG_NO_BUFFERING | FILE_FLAG_OVERLAPPED))) {}

DirectFile::~DirectFile() {
  if (handle_ != File::kNoHandle) CloseHandle(std::bit_cast<HANDLE>(handle_));
}

void DirectFile::read(std::uint64_t offset, size_t needed, std::span<std::byte> out) const {
  const auto direct = std::bit_cast<HANDLE>(handle_);
  const OwnedHandle finished(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED place = at_offset(offset);
  place.hEvent = finished.get();
  const bool has_started =
      handle_ != File::kNoHandle && finished &&
      (ReadFile(direct, out.data(), out.size(), nullptr, &place) != 0 || GetLastError() == ERROR_IO_PENDING);
  if (DWORD count = 0; has_started && GetOverlappedResult(direct, &place, &count, TRUE) != 0 && count >= needed) return;
  // A plain read works on every file system, and names the cause if the disk is at fault.
  file_.read(offset, out.first(needed));
}

}  // namespace qwick
