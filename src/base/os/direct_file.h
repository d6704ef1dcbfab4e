#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/os/file.h"

namespace qwick {

// Reads a file past the page cache. That spares a copy, and keeps what is read from pushing other pages out of memory.
class DirectFile {
 public:
  // Offsets, sizes and addresses must be multiples of this.
  static constexpr size_t kAlignment = 4096;
  // An SSD reaches its full rate only with about this many large reads at once.
  static constexpr int kReadsUnderWay = 8;

  // It reads the very file that is open, even if that has been renamed or removed since. The file must outlive this.
  explicit DirectFile(const File& file);
  DirectFile(const DirectFile&) = delete;
  DirectFile& operator=(const DirectFile&) = delete;
  ~DirectFile();

  // Reads at least `needed` bytes, or throws. The rest of `out` may lie beyond the file's end. Any thread may call it.
  void read(std::uint64_t offset, size_t needed, std::span<std::byte> out) const;

 private:
  const File& file_;
  File::Handle handle_;  // none if the file system has no direct reads
};

}  // namespace qwick
