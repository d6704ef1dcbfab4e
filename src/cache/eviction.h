#pragma once

#include <cstdint>

#include "cache/prefix_tree.h"

namespace qwick {

// The places at which a prompt can be resumed, and so the units of eviction: snapshots where the model has recurrent
// state, and otherwise the ends of branches.
bool is_entry(const PrefixNode& node, const CacheSpace& space);

// The computation that an entry saves for each of its bytes, over the time since it was used. The least goes first.
double worth(const PrefixNode& entry, const CacheSpace& space, std::int64_t now);

// Drops a snapshot, with the pages that led to it alone; or, where there are no snapshots, the branch's last page.
void evict(PrefixNode& entry, PrefixTree& tree);

}  // namespace qwick
