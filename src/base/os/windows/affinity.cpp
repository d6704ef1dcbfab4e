#include "base/os/affinity.h"

#include "base/os/windows/cpus.h"

namespace qwick {

CpuList thread_affinity() {
  GROUP_AFFINITY affinity{};
  return GetThreadGroupAffinity(GetCurrentThread(), &affinity) != 0 ? cpus_in(affinity) : CpuList();
}

void set_thread_affinity(const CpuList& cpus) {
  const GROUP_AFFINITY affinity = affinity_for(cpus);
  SetThreadGroupAffinity(GetCurrentThread(), &affinity, nullptr);
}

}  // namespace qwick
