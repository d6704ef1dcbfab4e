#include <gtest/gtest.h>

#include "base/fmt.h"
#include "base/machine/machine.h"
#include "support/environment.h"
#include "support/files.h"

namespace qwick::test {
namespace {

class Placing : public testing::Test {
 protected:
  void make_machine(const std::string& shape, std::string_view cpus) {
    topology_.set(shape);
    allow_cpus(cpus);
  }
  void allow_cpus(std::string_view list) {
    write_file(root_ / "proc/self/status", fmt::format("Cpus_allowed_list:\t{}\n", list));
  }
  void rate(std::string_view file, const std::vector<int>& ratings) {
    for (size_t cpu = 0; cpu < ratings.size(); ++cpu) {
      write_file(root_ / fmt::format("sys/devices/system/cpu/cpu{}/{}", cpu, file), fmt::format("{}\n", ratings[cpu]));
    }
  }
  void set_quota(int cpus) {
    write_file(root_ / "proc/self/cgroup", "0::/\n");
    write_file(root_ / "proc/self/mountinfo", "30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
    write_file(root_ / "sys/fs/cgroup/cpu.max", fmt::format("{} 100000\n", cpus * 100000));
  }

  void make_arm(const std::vector<int>& capacities) {
    make_machine(fmt::format("core:{} pu:1", capacities.size()), fmt::format("0-{}", capacities.size() - 1));
    rate("cpu_capacity", capacities);
  }
  void make_rk3588() { make_arm({414, 414, 414, 414, 1024, 1024, 1024, 1024}); }

  // P-cores have two hardware threads. hwloc makes up only even trees, so the mask hides the E-cores' second ones.
  void make_hybrid_intel(int p_cores, int e_cores) {
    const int first_atom = 2 * p_cores, cpus = first_atom + e_cores;
    std::string order;
    for (int cpu = 0; cpu < cpus; ++cpu) {
      order += fmt::format("{}{}", cpu == 0 ? "" : ",", cpu);
      if (cpu >= first_atom) order += fmt::format(",{}", cpu + e_cores);
    }
    make_machine(fmt::format("core:{} pu:2(indexes={})", p_cores + e_cores, order), fmt::format("0-{}", cpus - 1));
    std::vector<int> kilohertz(cpus, 3'700'000);
    for (int cpu = 0; cpu < first_atom; ++cpu) kilohertz[cpu] = cpu / 2 == 1 ? 5'000'000 : 4'800'000;
    rate("cpufreq/cpuinfo_max_freq", kilohertz);
    rate("cpu_capacity", std::vector<int>(cpus, 1024));
    write_file(root_ / "sys/devices/cpu_atom/cpus", fmt::format("{}-{}\n", first_atom, cpus - 1));
  }

  void make_two_sockets() { make_machine("package:2 numa:1 core:4 pu:2", "0-15"); }

  ThreadChoice choose(int requested = 0) const { return choose_threads(requested, root_.path()); }
  std::string summary(int requested = 0) const {
    const ThreadChoice choice = choose(requested);
    return fmt::format("{} ({})", choice.value, choice.reason);
  }

  TemporaryFolder root_;
  ScopedVariable topology_{"HWLOC_SYNTHETIC", std::nullopt};
  ScopedVariable openmp_{"OMP_NUM_THREADS", std::nullopt};
};

TEST_F(Placing, FourBigAndFourLittleCoresUseTheBigOnes) {
  make_rk3588();
  EXPECT_EQ(summary(), "4 (the fastest of the machine's 8 physical cores, on CPUs 4-7)");
  EXPECT_EQ(choose().placement.cpus, std::vector<CpuList>(4, {4, 5, 6, 7}));
}

TEST_F(Placing, APrimeCoreWorksWithTheMiddleOnes) {
  make_arm({325, 325, 325, 325, 828, 828, 828, 1024});
  EXPECT_EQ(summary(), "4 (the fastest of the machine's 8 physical cores, on CPUs 4-7)");
}

TEST_F(Placing, AnOrionO6UsesBothOfItsFastKinds) {
  make_arm({1024, 279, 279, 279, 279, 905, 905, 866, 866, 984, 984, 1024});
  EXPECT_EQ(summary(), "8 (the fastest of the machine's 12 physical cores, on CPUs 0,5-11)");
}

TEST_F(Placing, EfficiencyCoresHelpWithPrefillOnly) {
  make_hybrid_intel(6, 4);
  EXPECT_EQ(summary(), "10 (the machine's 10 physical cores, on CPUs 0-15; 6 for decoding on CPUs 0-11)");
  const ThreadPlacement placement = choose().placement;
  EXPECT_EQ(placement.decode_threads, 6);
  EXPECT_EQ(placement.cpus_of(5).back(), 11);
  EXPECT_EQ(placement.cpus_of(6), (CpuList{12, 13, 14, 15}));
}

TEST_F(Placing, EfficiencyCoresDecodeWhereTheyAreMostOfTheProcessor) {
  make_hybrid_intel(2, 8);
  EXPECT_EQ(summary(), "10 (the machine's 10 physical cores, on CPUs 0-11)");
}

TEST_F(Placing, AnN100IsLeftToTheSystem) {
  make_machine("core:4 pu:1", "0-3");
  rate("cpufreq/cpuinfo_max_freq", std::vector<int>(4, 3'400'000));
  write_file(root_ / "sys/devices/cpu_atom/cpus", "0-3\n");
  EXPECT_EQ(summary(), "4 (the machine's 4 physical cores)");
  EXPECT_TRUE(choose(2).placement.cpus.empty());
}

TEST_F(Placing, FrequenciesStandInForCapacities) {
  make_machine("core:4 pu:1", "0-3");
  rate("cpufreq/cpuinfo_max_freq", {1'000'000, 1'000'000, 2'400'000, 2'400'000});
  EXPECT_EQ(summary(), "4 (the machine's 4 physical cores, on CPUs 0-3; 2 for decoding on CPUs 2-3)");
}

TEST_F(Placing, RatingsThatSomeCoresLackAreIgnored) {
  make_machine("core:4 pu:1", "0-3");
  rate("cpu_capacity", {1024, 300, 300});
  EXPECT_EQ(summary(), "4 (the machine's 4 physical cores)");
}

TEST_F(Placing, OnTwoSocketsEachThreadKeepsToItsNode) {
  make_two_sockets();
  EXPECT_EQ(summary(), "8 (the machine's 8 physical cores, on CPUs 0-15)");
  EXPECT_EQ(choose().placement.cpus_of(3), (CpuList{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(choose().placement.cpus_of(4), (CpuList{8, 9, 10, 11, 12, 13, 14, 15}));
}

TEST_F(Placing, AFewThreadsShareTheNodeThatTheProcessIsOn) {
  make_two_sockets();
  EXPECT_EQ(summary(3), "3 (the number asked for, on CPUs 0-7)");
  std::string stat = "77 (a) name) R";
  for (int field = 4; field <= 52; ++field) stat += field == 39 ? " 9" : " 0";
  write_file(root_ / "proc/self/stat", stat + "\n");
  EXPECT_EQ(summary(3), "3 (the number asked for, on CPUs 8-15)");
}

TEST_F(Placing, AGivenNumberTakesTheFastestCoresAndAlsoDecodes) {
  make_rk3588();
  EXPECT_EQ(summary(2), "2 (the number asked for, on CPUs 4-7)");
  openmp_.set("6");
  EXPECT_EQ(summary(), "6 (OMP_NUM_THREADS, on CPUs 0-7)");
  EXPECT_EQ(choose().placement.decode_threads, 6);
}

TEST_F(Placing, TheMaskComesFirst) {
  make_rk3588();
  allow_cpus("0-3");
  EXPECT_EQ(summary(), "4 (the 4 physical cores of 8 that the affinity mask or cpuset allows)");
  allow_cpus("3,5-6");
  EXPECT_EQ(summary(),
            "2 (the fastest of the 3 physical cores of 8 that the affinity mask or cpuset allows, on CPUs 5-6)");
}

TEST_F(Placing, NothingIsPinnedWithMoreThreadsThanCores) {
  make_rk3588();
  EXPECT_EQ(summary(9), "9 (the number asked for)");
}

TEST_F(Placing, NothingIsPinnedUnderAQuotaBelowTheMask) {
  make_rk3588();
  set_quota(2);
  EXPECT_EQ(summary(), "2 (the cgroup's quota of 2 CPUs)");
  EXPECT_EQ(summary(3), "3 (the number asked for)");
  set_quota(6);
  EXPECT_EQ(summary(), "4 (the fastest of the machine's 8 physical cores)");
  set_quota(8);
  EXPECT_FALSE(choose().placement.cpus.empty());
}

}  // namespace
}  // namespace qwick::test
