#include "base/os/affinity.h"

#include <sched.h>

#include <array>

namespace qwick {
namespace {

constexpr int kMaxCpus = 8192;  // Linux's own limit
using Mask = std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE>;

}  // namespace

CpuList thread_affinity() {
  Mask mask{};
  CpuList cpus;
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) return cpus;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

void set_thread_affinity(const CpuList& cpus) {
  Mask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof(mask), mask.data());
  sched_setaffinity(0, sizeof(mask), mask.data());
}

}  // namespace qwick
