#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "cache/prefix_cache.h"

namespace qwick {

// The cache's copy on disk. It only saves time, so what goes wrong with it is logged and not thrown.
class CacheFile {
 public:
  // Throws if the folder cannot be made. A file is read only under the `identity` that it was written with.
  CacheFile(const std::filesystem::path& folder, std::uint64_t max_bytes, std::uint64_t identity);

  // Loads as many entries as the cache has room for, or none if the file is damaged.
  void load(PrefixCache& cache);
  bool is_behind(const PrefixCache& cache) const { return cache.revision() != revision_; }
  // Writes the most valuable entries that fit. The old file stays if `interrupted` turns true first.
  void save(const PrefixCache& cache, const std::function<bool()>& interrupted);

 private:
  std::filesystem::path path_;
  std::uint64_t max_bytes_;
  std::uint64_t identity_;
  std::int64_t revision_ = 0;
};

}  // namespace qwick
