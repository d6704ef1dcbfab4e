#pragma once

#include <filesystem>
#include <string>

namespace qwick {

struct Topology {
  std::string processor;  // empty if the machine does not say
  int cores = 1;
  int hardware_threads = 1;
  int allowed_cores = 1;  // those with a hardware thread in the affinity mask, which a cpuset narrows too
};

// The affinity mask is read under `root`. HWLOC_SYNTHETIC makes up the rest of a machine.
Topology read_topology(const std::filesystem::path& root);

}  // namespace qwick
