#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/machine/placement.h"

namespace qwick {

// A limit of the machine, with where it came from: "the cgroup's quota of 2.5 CPUs".
template <class T>
struct Allowance {
  T value;
  std::string reason;
};

inline constexpr int kMaxThreads = 1024;

struct ThreadChoice : Allowance<int> {
  ThreadPlacement placement;
};

// The thread count is `requested` if that is not 0, or else OMP_NUM_THREADS. Without either, it counts the physical
// cores that the affinity mask and the cgroup's CPU quota allow, and that are fast enough to help. Tests pass a made-up
// tree as `root`.
ThreadChoice choose_threads(int requested, const std::filesystem::path& root = "/");

// The memory that this process can take without being killed or swapped. Page cache counts as free.
Allowance<std::uint64_t> available_memory(const std::filesystem::path& root = "/");

// Such as "Intel(R) N100, 4 cores, 4 hardware threads".
std::string describe_processor();

}  // namespace qwick
