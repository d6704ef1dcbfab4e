#include "base/machine/machine.h"

#include <gtest/gtest.h>

#include "base/machine/ascend.h"
#include "base/os/drivers.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/files.h"

namespace qwick::test {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

enum class Cgroup { kV1, kV2 };

// Eight cores of two hardware threads each and 16 GiB free, with this process in the group /pod/app.
class MadeUpMachine : public testing::TestWithParam<Cgroup> {
 protected:
  MadeUpMachine() {
    allow_cpus("0-15");
    write_file(root_ / "proc/meminfo", "MemTotal: 33554432 kB\nMemFree: 1024 kB\nMemAvailable: 16777216 kB\n");
    mount("/", "/pod/app");
  }

  bool v1() const { return GetParam() == Cgroup::kV1; }

  void mount(std::string_view top, std::string_view group) {
    write_file(
        root_ / "proc/self/cgroup",
        fmt::format(fmt::runtime(v1() ? "5:cpuset:/\n4:memory:{0}\n3:cpu,cpuacct:{0}\n0::/\n" : "0::{0}\n"), group));
    constexpr std::string_view kV1 =
        "31 25 0:27 {0} /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
        "32 25 0:28 {0} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
        "33 25 0:29 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "34 25 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
    constexpr std::string_view kV2 = "30 25 0:26 {0} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    write_file(root_ / "proc/self/mountinfo", fmt::format(fmt::runtime(v1() ? kV1 : kV2), top));
  }

  void allow_cpus(std::string_view list) {
    write_file(root_ / "proc/self/status", fmt::format("Name:\tqwick\nCpus_allowed_list:\t{}\n", list));
  }

  std::filesystem::path folder(std::string_view controller, std::string_view group) const {
    return root_ / "sys/fs/cgroup" / (v1() ? controller : "") / group;
  }

  void set_quota(std::string_view group, std::optional<int> percent) {
    const std::filesystem::path at = folder("cpu,cpuacct", group);
    const std::string quota = percent ? std::to_string(*percent * 1000) : v1() ? "-1" : "max";
    if (v1()) {
      write_file(at / "cpu.cfs_quota_us", quota + "\n");
      write_file(at / "cpu.cfs_period_us", "100000\n");
    } else {
      write_file(at / "cpu.max", quota + " 100000\n");
    }
  }

  struct Mebibytes {
    std::optional<std::uint64_t> limit;
    std::uint64_t anonymous = 0;
    std::uint64_t page_cache = 0;
  };

  void set_memory(std::string_view group, const Mebibytes& memory) {
    const std::filesystem::path at = folder("memory", group);
    const std::string none = v1() ? "9223372036854771712" : "max";
    write_file(at / (v1() ? "memory.limit_in_bytes" : "memory.max"),
               memory.limit ? std::to_string(*memory.limit * kMiB) : none);
    write_file(at / (v1() ? "memory.usage_in_bytes" : "memory.current"),
               std::to_string((memory.anonymous + memory.page_cache) * kMiB));
    write_file(at / "memory.stat", fmt::format("{0}inactive_file {1}\n{0}active_file {1}\n", v1() ? "total_" : "",
                                               memory.page_cache * kMiB / 2));
  }

  ThreadChoice threads(int requested = 0) const { return choose_threads(requested, root_.path()); }
  Allowance<std::uint64_t> memory() const { return available_memory(root_.path()); }

  TemporaryFolder root_;
  ScopedVariable topology_{"HWLOC_SYNTHETIC", "package:1 core:8 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"};
  ScopedVariable openmp_{"OMP_NUM_THREADS", std::nullopt};
};

INSTANTIATE_TEST_SUITE_P(Cgroups, MadeUpMachine, testing::Values(Cgroup::kV1, Cgroup::kV2),
                         [](const auto& version) { return version.param == Cgroup::kV1 ? "V1" : "V2"; });

TEST_P(MadeUpMachine, UsesPhysicalCoresWhenNothingLimitsThem) {
  set_quota("pod/app", std::nullopt);
  EXPECT_EQ(threads().value, 8);
  set_quota("pod/app", 1200);
  EXPECT_EQ(threads().value, 8);
  EXPECT_EQ(threads().reason, "the machine's 8 physical cores");
}

TEST_P(MadeUpMachine, RoundsAQuotaDownButNotToZero) {
  for (const auto& [percent, expected] : {std::pair(50, 1), std::pair(200, 2), std::pair(250, 2)}) {
    set_quota("pod/app", percent);
    EXPECT_EQ(threads().value, expected) << percent;
  }
  EXPECT_EQ(threads().reason, "the cgroup's quota of 2.5 CPUs");
}

TEST_P(MadeUpMachine, ObeysAParentsQuotaAndNotASiblings) {
  set_quota("pod/app", 600);
  set_quota("pod", 400);
  set_quota("pod/other", 100);
  EXPECT_EQ(threads().value, 4);
}

TEST_P(MadeUpMachine, FindsTheQuotaOfAContainerThatSeesOnlyItsOwnGroup) {
  set_quota("", 300);
  for (const auto& [top, group] : {std::pair("/pod/app", "/pod/app"), std::pair("/", "/"), std::pair("/a", "/b")}) {
    mount(top, group);
    EXPECT_EQ(threads().value, 3) << top << " " << group;
  }
}

TEST_P(MadeUpMachine, CountsTheCoresOfACpuset) {
  allow_cpus("2-3,6");
  EXPECT_EQ(threads().value, 3);
  EXPECT_EQ(threads().reason, "the 3 physical cores of 8 that the affinity mask or cpuset allows");
  allow_cpus("0-1,8-9");  // both threads of two cores
  EXPECT_EQ(threads().value, 2);
}

TEST_P(MadeUpMachine, PrefersTheRequestThenTheOpenMpVariable) {
  set_quota("pod/app", 200);
  openmp_.set("5,1");
  EXPECT_EQ(threads(7).value, 7);
  EXPECT_EQ(threads().value, 5);
  openmp_.set("many");
  EXPECT_EQ(threads().value, 2);
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "not -1", [&] { threads(-1); }));
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "from 1 to", [&] { threads(kMaxThreads + 1); }));
}

TEST_P(MadeUpMachine, HasTheMachinesMemoryUnderNoLimitOrALooseOne) {
  set_memory("pod/app", {.anonymous = 100});
  set_memory("pod", {.limit = 20000, .anonymous = 100});
  EXPECT_EQ(memory().value, 16384 * kMiB);
}

TEST_P(MadeUpMachine, CountsPageCacheAsFree) {
  set_memory("pod/app", {.limit = 2048, .anonymous = 48, .page_cache = 1536});
  EXPECT_EQ(memory().value, 2000 * kMiB);
  EXPECT_EQ(memory().reason, "what is free of the cgroup's limit of 2.00 GiB");
}

TEST_P(MadeUpMachine, LeavesRoomForSiblingsUnderAParentsLimit) {
  set_memory("pod/app", {.limit = 2048, .anonymous = 10});
  set_memory("pod", {.limit = 4096, .anonymous = 3796});
  EXPECT_EQ(memory().value, 300 * kMiB);
}

TEST_P(MadeUpMachine, HasNothingFreeWhenOverTheLimit) {
  set_memory("pod/app", {.limit = 300, .anonymous = 301});
  EXPECT_EQ(memory().value, 0);
}

TEST_P(MadeUpMachine, ObeysAThrottleOrAHiddenParentsLimit) {
  set_memory("pod/app", {.anonymous = 24});
  write_file(folder("memory", "pod/app") / (v1() ? "memory.stat" : "memory.high"),
             v1() ? "hierarchical_memory_limit 1073741824\n" : "1073741824\n");
  EXPECT_EQ(memory().value, 1000 * kMiB);
}

TEST_P(MadeUpMachine, NamesAnUnnamedProcessorAfterItsBoard) {
  EXPECT_EQ(read_topology(root_.path()).processor, "");
  write_file(root_ / "proc/device-tree/model", std::string("Radxa ROCK 5B") + '\0');
  EXPECT_EQ(read_topology(root_.path()).processor, "Radxa ROCK 5B");
}

TEST(Ascend, CountsTheDevicesAndNotTheirManager) {
  const TemporaryFolder root;
  EXPECT_EQ(count_ascend_devices(root.path()), 0);
  for (const char* name : {"davinci0", "davinci12", "davinci_manager", "null"}) write_file(root / "dev" / name, "");
  EXPECT_EQ(count_ascend_devices(root.path()), 2);
}

TEST(GpuNodes, AreThoseThatComputeAndNotThoseThatOnlyDisplay) {
  for (const char* node : {"dev/dri/renderD128", "dev/mali0", "dev/nvidiactl"}) {
    const TemporaryFolder root;
    EXPECT_FALSE(has_gpu_node(root.path()));
    write_file(root / "dev/dri/card0", "");
    EXPECT_FALSE(has_gpu_node(root.path()));
    write_file(root / node, "");
    EXPECT_TRUE(has_gpu_node(root.path())) << node;
  }
}

}  // namespace
}  // namespace qwick::test
