#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace qwick {

// Both read cgroup v1 and v2 under `root`, and give the tightest limit of this process's group and its parents.

// Returns the quota in CPUs, such as 2.5.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root);

struct CgroupMemory {
  std::uint64_t limit;
  std::uint64_t free;  // with the page cache, which the kernel reclaims before it kills anything
};

std::optional<CgroupMemory> cgroup_memory(const std::filesystem::path& root);

}  // namespace qwick
