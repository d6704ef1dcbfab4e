#pragma once

#include <cstdint>
#include <vector>

#include "base/os/file.h"
#include "base/threads/thread_pool.h"

namespace qwick {

inline constexpr std::uint64_t kChecksumBlockBytes = 256 << 10;

// The checksum of each block of a file's bytes from `begin` to `end`. The last block may be short. It reads through a
// buffer for each thread, and so takes little memory.
std::vector<std::uint64_t> block_checksums(const File& file, std::uint64_t begin, std::uint64_t end, ThreadPool& pool);

}  // namespace qwick
