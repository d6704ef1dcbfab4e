#pragma once

#include <span>
#include <vector>

#include "cache/prefix_cache.h"

namespace qwick {

// Fewer tokens than this are computed again sooner than a snapshot is taken for them or waited for.
inline constexpr int kFewestTokensWorthSharing = 32;

// The lengths at which to save recurrent state while computing a prompt, in order: the branch points that its caller
// named, the place where it left the tree, and ever longer steps back from its end.
std::vector<int> plan_snapshots(int prompt_length, std::span<const int> branch_points, const PrefixCache::Match& match);

}  // namespace qwick
