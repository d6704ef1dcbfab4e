#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

// What the process may use. On Linux these read cgroup v1 and v2 under `root`, where tests put a made-up tree, and give
// the tightest limit of the process's group and its parents.
namespace qwick {

// What the system calls a group of processes that has limits: "cgroup" or "job".
std::string_view name_of_limited_group();

// Returns the quota in CPUs, such as 2.5.
std::optional<double> group_cpu_quota(const std::filesystem::path& root);

struct GroupMemory {
  std::uint64_t limit;
  std::uint64_t free;  // with the page cache, which the system reclaims before it refuses anything
};

std::optional<GroupMemory> group_memory(const std::filesystem::path& root);
// What the whole machine can give without swapping.
std::uint64_t machine_free_bytes(const std::filesystem::path& root);

}  // namespace qwick
