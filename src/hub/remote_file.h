#pragma once

#include <cstdint>
#include <string>

#include "hub/checksum.h"

namespace qwick {

struct RemoteFile {
  std::string path;  // within the repository, as the hub gave it
  std::string url;
  std::uint64_t size = 0;
  Checksum checksum;
};

}  // namespace qwick
