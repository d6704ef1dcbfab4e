#include "base/machine/placement.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace qwick {
namespace {

// A core belongs to a kind if it has at least this share of the speed of that kind's fastest. That joins favoured and
// plain cores, or prime and middle ones.
constexpr double kSameKind = 0.6;

}  // namespace

CoreRanking::CoreRanking(const Topology& topology) {
  std::vector<Core> cores = topology.allowed;
  std::ranges::sort(cores, std::greater(), &Core::speed);
  int kind = 0;
  double fastest_of_kind = 0;
  for (const Core& core : cores) {
    if (core.speed < kSameKind * fastest_of_kind) {
      ++kind;
      fastest_of_kind = 0;
    }
    fastest_of_kind = std::max(fastest_of_kind, core.speed);
    cores_.push_back({core, kind});
  }
  std::ranges::sort(cores_, {}, [&](const RankedCore& core) {
    return std::tuple(core.kind, core.node != topology.current_node, core.node, core.group, -core.speed);
  });
}

// A loop's longest task is half a thread's even share. So n threads together are no faster than 2n times the slowest.
int CoreRanking::prefill_threads(int limit) const {
  int best_count = 1;
  double best_speed = 0, total = 0;
  for (int count = 1; count <= std::min(limit, size()); ++count) {
    const double speed = cores_[count - 1].speed;
    total += speed;
    if (const double together = std::min(total, 2 * count * speed); together > best_speed) {
      best_count = count;
      best_speed = together;
    }
  }
  return best_count;
}

// Decoding waits for memory, and its loops are short. A slow core only adds a straggler to each, unless the fast ones
// are the smaller part of the processor.
int CoreRanking::decode_threads(int prefill_threads) const {
  int fast_cores = 0;
  double fast = 0, slow = 0;
  for (int i = 0; i < prefill_threads; ++i) {
    fast_cores += cores_[i].kind == 0;
    (cores_[i].kind == 0 ? fast : slow) += cores_[i].speed;
  }
  return slow > fast ? prefill_threads : fast_cores;
}

std::vector<CpuList> CoreRanking::cpus_for(int threads) const {
  const auto alike = [](const RankedCore& a, const RankedCore& b) {
    return a.kind == b.kind && a.node == b.node && a.group == b.group;
  };
  if (threads > size() || alike(cores_.front(), cores_.back())) return {};
  std::vector<CpuList> lists(threads);
  for (int thread = 0; thread < threads; ++thread) {
    CpuList& list = lists[thread];
    for (const RankedCore& core : cores_) {
      if (alike(core, cores_[thread])) list.insert(list.end(), core.cpus.begin(), core.cpus.end());
    }
    std::ranges::sort(list);
  }
  return lists;
}

}  // namespace qwick
