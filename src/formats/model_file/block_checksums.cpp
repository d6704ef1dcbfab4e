#include "formats/model_file/block_checksums.h"

#include <algorithm>

#include "base/checksum.h"

namespace qwick {

std::vector<std::uint64_t> block_checksums(const File& file, std::uint64_t begin, std::uint64_t end, ThreadPool& pool) {
  constexpr int kMostReaders = 16;  // More would only take more memory.
  std::vector<std::uint64_t> sums((end - begin + kChecksumBlockBytes - 1) / kChecksumBlockBytes);
  const size_t readers = std::min(pool.size(), kMostReaders);
  // Each reader has one run of the file, so that the system reads ahead for it.
  pool.for_each(static_cast<int>(readers), [&](int reader, int /*thread*/) {
    std::vector<std::byte> block;
    for (size_t i = sums.size() * reader / readers; i < sums.size() * (reader + 1) / readers; ++i) {
      const std::uint64_t offset = begin + i * kChecksumBlockBytes;
      block.resize(std::min(kChecksumBlockBytes, end - offset));
      file.read(offset, block);
      sums[i] = checksum(block);
    }
  });
  return sums;
}

}  // namespace qwick
