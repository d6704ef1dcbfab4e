// Wine has neither processor groups, nor kinds of cores, nor a job's limits. So these tests make up Windows' records.

#include "base/machine/machine.h"

#include <gtest/gtest.h>

#include "base/os/windows/cpus.h"
#include "base/os/windows/limits.h"
#include "support/environment.h"

namespace qwick::test {
namespace {

TEST(WindowsCpus, AreNumberedThroughTheGroups) {
  const GROUP_AFFINITY affinity = affinity_for({64, 127, 3});
  EXPECT_EQ(affinity.Group, 1);
  EXPECT_EQ(affinity.Mask, 1ULL << 63 | 1);
  EXPECT_EQ(cpus_in(affinity), (CpuList{64, 127}));
}

TEST(WindowsCpus, ThreadsSpreadOverTheGroupsAndEachStaysInOne) {
  const ScopedVariable topology("HWLOC_SYNTHETIC", "package:1 core:64 pu:2"), openmp("OMP_NUM_THREADS", std::nullopt);
  const ThreadChoice choice = choose_threads(0);
  ASSERT_EQ(choice.placement.cpus.size(), 64);
  EXPECT_EQ(choice.placement.cpus.front(), cpus_in({.Mask = ~0ULL, .Group = 0}));
  EXPECT_EQ(choice.placement.cpus.back(), cpus_in({.Mask = ~0ULL, .Group = 1}));
}

TEST(WindowsCpus, ThoseOutsideTheProcesssMaskAreLeftOut) {
  DWORD_PTR process = 0, system = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
  SetProcessAffinityMask(GetCurrentProcess(), process & -process);
  EXPECT_EQ(read_topology("/").allowed.size(), 1);
  SetProcessAffinityMask(GetCurrentProcess(), process);
}

TEST(WindowsCpus, IntelsEfficientCoresPrefillButDoNotDecode) {
  std::vector<int> classes(16, 0);
  std::fill_n(classes.begin(), 8, 1);
  const auto ranking_for = [&](bool is_intel) {
    Topology topology;
    for (int cpu = 0; const double speed : speeds_of_classes(classes, is_intel))
      topology.allowed.push_back({.cpus = {cpu++}, .speed = speed});
    return CoreRanking(topology);
  };
  EXPECT_EQ(ranking_for(true).prefill_threads(16), 16);
  EXPECT_EQ(ranking_for(true).decode_threads(16), 8);
  EXPECT_EQ(ranking_for(false).decode_threads(16), 16);
}

TEST(WindowsJobs, OnlyACapIsAQuota) {
  EXPECT_EQ(cpu_quota_of({JobCpuRate::kEnabled | JobCpuRate::kHardCap, 2500}, 10), 2.5);
  EXPECT_EQ(cpu_quota_of({JobCpuRate::kEnabled | JobCpuRate::kLeastAndMost, MAKELONG(100, 5000)}, 8), 4);
  EXPECT_EQ(cpu_quota_of({JobCpuRate::kEnabled, 2500}, 8), std::nullopt);
  EXPECT_EQ(cpu_quota_of({}, 8), std::nullopt);
}

TEST(WindowsJobs, TheLowerLimitOnMemoryCounts) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {.ProcessMemoryLimit = 300, .JobMemoryLimit = 500};
  EXPECT_FALSE(memory_of(job, 100));
  job.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_JOB_MEMORY;
  EXPECT_EQ(memory_of(job, 100).value_or(GroupMemory{}).free, 400);
  job.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_PROCESS_MEMORY;
  EXPECT_EQ(memory_of(job, 100).value_or(GroupMemory{}).free, 200);
}

}  // namespace
}  // namespace qwick::test
