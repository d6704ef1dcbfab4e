#include "cache/eviction.h"

#include <algorithm>

namespace qwick {
namespace {

// A snapshot is worth less once its conversation has gone on past it, since only an edit can then use it.
constexpr double kPassedSnapshotWeight = 0.25;

bool is_branch_end(const PrefixNode& node) { return !node.pages.empty() && node.stored_children() == 0; }

// Returns how many tokens a snapshot saves from being computed again. The end of a branch is credited with all tokens
// that no other branch shares, so that it outlasts the earlier snapshots on its branch.
int tokens_saved(const PrefixNode& snapshot) {
  const PrefixNode* base = snapshot.parent;
  if (is_branch_end(snapshot)) {
    while (base->parent != nullptr && base->stored_children() < 2) base = base->parent;
  }
  while (base->parent != nullptr && base->slot == kNoSlot) base = base->parent;
  return snapshot.end() - base->end();
}

}  // namespace

bool is_entry(const PrefixNode& node, const CacheSpace& space) {
  return space.limits().slots > 0 ? node.slot != kNoSlot : is_branch_end(node);
}

double worth(const PrefixNode& entry, const CacheSpace& space, std::int64_t now) {
  const auto age = static_cast<double>(now - entry.last_used + 1);
  if (entry.slot == kNoSlot) return 1 / age;  // every page saves the same
  const double tokens = tokens_saved(entry);
  const double bytes = space.memory().slot_bytes() + tokens * space.memory().page_bytes() / kPageTokens;
  return (entry.stored_children() == 1 ? kPassedSnapshotWeight : 1) * tokens / bytes / age;
}

void evict(PrefixNode& entry, PrefixTree& tree) {
  PrefixNode* node = &entry;
  // What remains of the branch now serves those who used the entry.
  const auto climb = [&] {
    node = node->parent;
    node->last_used = std::max(node->last_used, entry.last_used);
  };
  if (entry.slot == kNoSlot) {
    tree.drop_last_page(entry);
    if (entry.pages.empty()) climb();
    return;
  }
  tree.drop_slot(entry);
  for (; node->slot == kNoSlot && is_branch_end(*node); climb()) {
    while (!node->pages.empty()) tree.drop_last_page(*node);
  }
}

}  // namespace qwick
