#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/os/file.h"

namespace qwick {

struct Checksum {
  // The hub gives SHA-256 for large files, and git's SHA-1 object id for the rest.
  enum class Kind { kSha256, kGitBlob };
  Kind kind;
  std::string hex;
};

bool has_checksum(const File& file, const Checksum& expected, const std::function<void(std::uint64_t done)>& on_read);

}  // namespace qwick
