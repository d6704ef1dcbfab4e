#include "base/os/direct_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fmt.h"
#include "base/os/linux/posix.h"

namespace qwick {

DirectFile::DirectFile(const File& file)
    : file_(file),
      handle_(open(fmt::format("/proc/self/fd/{}", file.handle()).c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT)) {}

DirectFile::~DirectFile() {
  if (handle_ != File::kNoHandle) close(static_cast<int>(handle_));
}

void DirectFile::read(std::uint64_t offset, size_t needed, std::span<std::byte> out) const {
  const auto start = static_cast<off_t>(offset);
  const auto direct = static_cast<int>(handle_);
  if (direct >= 0 && pread(direct, out.data(), out.size(), start) >= static_cast<ssize_t>(needed)) return;
  // A plain read works on every file system, and names the cause if the disk is at fault.
  file_.read(offset, out.first(needed));
  posix_fadvise(descriptor_of(file_), start, static_cast<off_t>(needed), POSIX_FADV_DONTNEED);
}

}  // namespace qwick
