#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/os/affinity.h"

namespace qwick {

struct Core {
  CpuList cpus;      // its hardware threads that the affinity mask allows
  int node = 0;      // NUMA
  int group = 0;     // its processor group
  double speed = 1;  // an estimate for vector code, which only compares cores of one machine
};

struct Topology {
  std::string processor;  // empty if the machine does not say
  int cores = 1;
  int hardware_threads = 1;
  std::vector<Core> allowed;  // at least one: those in the affinity mask, which a cpuset narrows too
  int current_node = 0;       // where this process last ran
};

// The affinity mask and the cores' speeds are read under `root`. HWLOC_SYNTHETIC makes up the rest of a machine.
Topology read_topology(const std::filesystem::path& root);

}  // namespace qwick
