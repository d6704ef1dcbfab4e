#pragma once

#include <cstdint>

#include "cache/prefix_tree.h"

namespace qwick {

// An entry is a node at which a prompt can be resumed, and is the unit of eviction. Entries are the snapshots if the
// model has recurrent state, and otherwise the ends of branches.
bool is_entry(const PrefixNode& node, const CacheSpace& space);

// Returns the computation that an entry saves per byte, divided by the time since it was last used. The entry that is
// worth least is evicted first.
double worth(const PrefixNode& entry, const CacheSpace& space, std::int64_t now);

// Drops a snapshot, with the pages that led to it alone; or, where there are no snapshots, the branch's last page.
void evict(PrefixNode& entry, PrefixTree& tree);

}  // namespace qwick
