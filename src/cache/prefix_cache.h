#pragma once

#include <list>
#include <span>
#include <vector>

#include "cache/shared_pool.h"
#include "ops/cache_memory.h"

namespace qwick {

// A sequence's hold on the pages, and the recurrent state, of its first `length` tokens.
struct Lease {
  int length = 0;
  std::vector<PageId> pages;
  SlotId slot = kNoSlot;
};

// Owns every page and slot, and remembers recent sequences so that a prompt can start where one of them leaves off.
// Pages and slots are shared, and copied only when one of their holders is about to write.
class PrefixCache {
 public:
  static constexpr size_t kMaxEntries = 16;

  // `slots` is 0 for a model with no recurrent state.
  PrefixCache(CacheMemory& memory, int pages, int slots);

  bool has_recurrent_state() const { return slots_.size() > 0; }

  // A lease on the longest remembered start of `tokens`. Keys and values can be cut anywhere, but recurrent state
  // cannot be rewound, so with it only a whole entry will do.
  Lease resume(std::span<const Token> tokens);
  // Makes the lease ready to take more tokens, forgetting the least recently used entries if it must. Returns false if
  // other leases hold what it needs.
  bool make_room(Lease& lease, int tokens);
  // `tokens` starts with those that the lease holds.
  void remember(const Lease& lease, std::span<const Token> tokens);
  void release(Lease& lease);

  // Whether the entries and these leases account for every hold on a page or slot.
  bool is_consistent(std::span<const Lease* const> leases) const;

 private:
  struct Entry {
    std::vector<Token> tokens;
    Lease lease;
  };

  Lease share(const Lease& lease, int length);
  void forget_oldest();
  bool make_free(SharedPool& pool);
  template <class Copy>
  bool make_private(SharedPool& pool, std::int32_t& id, const Copy& copy);

  CacheMemory& memory_;
  SharedPool pages_;
  SharedPool slots_;
  std::list<Entry> entries_;  // the most recently used first
};

}  // namespace qwick
