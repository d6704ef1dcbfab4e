#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hub/checksum.h"

namespace qwick {

struct RemoteFile {
  std::string path;  // within the repository, as the hub gave it
  std::string url;
  std::uint64_t size = 0;
  Checksum checksum;
};

// The files of one commit. Where the hub allows, their URLs name it; their checksums keep two versions apart anyway.
struct Listing {
  std::string commit;
  std::vector<RemoteFile> files;
};

}  // namespace qwick
