#pragma once

#include <vector>

#include "base/machine/topology.h"
#include "base/os/affinity.h"

namespace qwick {

// Which threads of a pool decode, and where each runs. By default all do, and the system places them.
struct ThreadPlacement {
  int decode_threads = 0;              // if not 0, only this many of the first threads decode
  std::vector<CpuList> cpus;           // an entry for each thread, or empty
  bool may_decode_with_fewer = false;  // if a measurement favours that

  CpuList cpus_of(int thread) const { return cpus.empty() ? CpuList() : cpus[thread]; }
};

// The allowed cores, in the order in which threads take them: kind by kind from the fastest, and within a kind node by
// node from the caller's.
class CoreRanking {
 public:
  explicit CoreRanking(const Topology& topology);

  int size() const { return static_cast<int>(cores_.size()); }

  // These return how many of the best-ranked cores are worth a thread, in prefill and in decoding.
  int prefill_threads(int limit) const;
  int decode_threads(int prefill_threads) const;

  // Each thread gets all the cores of its own kind, node and group, so that the system can still move it away from
  // another program. The result is empty if that would confine no thread, or if there are fewer cores than threads.
  std::vector<CpuList> cpus_for(int threads) const;

 private:
  struct RankedCore : Core {
    int kind;
  };

  std::vector<RankedCore> cores_;
};

}  // namespace qwick
