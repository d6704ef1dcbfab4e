#pragma once

#include <vector>

namespace qwick {

// Hardware threads, as the operating system numbers them. On Windows each processor group has 64 numbers.
using CpuList = std::vector<int>;

// Where the calling thread may run. Empty if the system does not say.
CpuList thread_affinity();

// Placement only affects speed, so a list that the system refuses changes nothing. The CPUs are of one processor group.
void set_thread_affinity(const CpuList& cpus);

// While it lives, the calling thread stays on these CPUs. An empty list changes nothing. Not every system passes that
// on to new threads, so each must place itself.
class ScopedAffinity {
 public:
  explicit ScopedAffinity(const CpuList& cpus) : saved_(cpus.empty() ? CpuList() : thread_affinity()) {
    if (!saved_.empty()) set_thread_affinity(cpus);
  }
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;
  ~ScopedAffinity() {
    if (!saved_.empty()) set_thread_affinity(saved_);
  }

 private:
  CpuList saved_;
};

}  // namespace qwick
