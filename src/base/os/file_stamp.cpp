#include "base/os/file_stamp.h"

#include <algorithm>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"

namespace qwick {
namespace {

std::uint64_t sample_checksum(const File& file, std::uint64_t size) {
  constexpr std::uint64_t kSamples = 8, kSampleBytes = 4096;
  const std::uint64_t length = std::min(size, kSampleBytes);
  std::vector<std::byte> samples(kSamples * length);
  for (std::uint64_t i = 0; i < kSamples; ++i) {
    file.read((size - length) * i / (kSamples - 1), std::span(samples).subspan(i * length, length));
  }
  return checksum(samples);
}

}  // namespace

bool was_written_since(const File& file, const FileStamp& earlier) {
  const FileStamp now = stamp_of(file);
  return now.size != earlier.size || now.modified != earlier.modified;
}

std::string describe_state(const File& file) {
  const FileStamp stamp = stamp_of(file);
  return fmt::format("{} {} {} {} {}\n", stamp.inode, stamp.size, stamp.modified, stamp.changed,
                     sample_checksum(file, stamp.size));
}

std::string describe_state(std::span<const std::filesystem::path> files) {
  std::string state;
  for (const std::filesystem::path& path : files) {
    try {
      state += fmt::format("{} {}", path, describe_state(File::open_to_read(path)));
    } catch (const Error& error) {  // Whoever needs the file reports that.
      state += error.what();
    }
  }
  return state;
}

}  // namespace qwick
