#pragma once

#include <vector>

namespace qwick {

// Hardware threads, as the operating system numbers them.
using CpuList = std::vector<int>;

// Where the calling thread may run. Empty if the system does not say.
CpuList thread_affinity();

// While it lives, the calling thread stays on these CPUs, and threads that it starts stay there for good. Placement
// only affects speed, so an empty list, or one that the system refuses, changes nothing.
class ScopedAffinity {
 public:
  explicit ScopedAffinity(const CpuList& cpus);
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;
  ~ScopedAffinity();

 private:
  CpuList saved_;
};

}  // namespace qwick
