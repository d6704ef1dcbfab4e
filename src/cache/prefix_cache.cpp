#include "cache/prefix_cache.h"

#include <algorithm>

namespace qwick {
namespace {

size_t common_length(std::span<const Token> a, std::span<const Token> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

PrefixCache::PrefixCache(CacheMemory& memory, int pages, int slots) : memory_(memory), pages_(pages), slots_(slots) {
  memory.allocate_cache(pages, slots);
}

Lease PrefixCache::resume(std::span<const Token> tokens) {
  auto best = entries_.end();
  size_t best_length = 0;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const size_t length = common_length(entry->tokens, tokens);
    if (length > best_length && (length == entry->tokens.size() || !has_recurrent_state())) {
      best = entry;
      best_length = length;
    }
  }
  if (best == entries_.end()) return {};
  entries_.splice(entries_.begin(), entries_, best);
  return share(best->lease, static_cast<int>(best_length));
}

bool PrefixCache::make_room(Lease& lease, int tokens) {
  if (has_recurrent_state()) {
    if (lease.slot == kNoSlot) {
      if (!make_free(slots_)) return false;
      lease.slot = slots_.take();
    }
    if (!make_private(slots_, lease.slot, [&](SlotId from, SlotId to) { memory_.copy_slot(from, to); })) return false;
  }
  if (lease.length % kPageTokens != 0) {
    PageId& last = lease.pages[lease.length / kPageTokens];
    if (!make_private(pages_, last, [&](PageId from, PageId to) { memory_.copy_page(from, to); })) return false;
  }
  while (std::ssize(lease.pages) < pages_for(lease.length + tokens)) {
    if (!make_free(pages_)) return false;
    lease.pages.push_back(pages_.take());
  }
  return true;
}

void PrefixCache::remember(const Lease& lease, std::span<const Token> tokens) {
  if (lease.length == 0) return;
  tokens = tokens.first(lease.length);
  // The new entry serves all that a shorter one did, unless that one holds a state of its own.
  entries_.remove_if([&](Entry& entry) {
    const bool covered = common_length(entry.tokens, tokens) == entry.tokens.size() &&
                         (!has_recurrent_state() || entry.tokens.size() == tokens.size());
    if (covered) release(entry.lease);
    return covered;
  });
  entries_.push_front({{tokens.begin(), tokens.end()}, share(lease, lease.length)});
  if (entries_.size() > kMaxEntries) forget_oldest();
}

void PrefixCache::release(Lease& lease) {
  // Last first, so that the pages are taken again in order.
  std::for_each(lease.pages.rbegin(), lease.pages.rend(), [&](PageId page) { pages_.drop(page); });
  if (lease.slot != kNoSlot) slots_.drop(lease.slot);
  lease = {};
}

Lease PrefixCache::share(const Lease& lease, int length) {
  Lease copy = {length, {lease.pages.begin(), lease.pages.begin() + pages_for(length)}, lease.slot};
  for (const PageId page : copy.pages) pages_.share(page);
  if (copy.slot != kNoSlot) slots_.share(copy.slot);
  return copy;
}

void PrefixCache::forget_oldest() {
  release(entries_.back().lease);
  entries_.pop_back();
}

bool PrefixCache::make_free(SharedPool& pool) {
  while (pool.free_count() == 0 && !entries_.empty()) forget_oldest();
  return pool.free_count() > 0;
}

template <class Copy>
bool PrefixCache::make_private(SharedPool& pool, std::int32_t& id, const Copy& copy) {
  while (pool.holders(id) > 1 && pool.free_count() == 0 && !entries_.empty()) forget_oldest();
  if (pool.holders(id) == 1) return true;
  if (pool.free_count() == 0) return false;
  const std::int32_t fresh = pool.take();
  copy(id, fresh);
  pool.drop(id);
  id = fresh;
  return true;
}

bool PrefixCache::is_consistent(std::span<const Lease* const> leases) const {
  std::vector<int> page_holders(pages_.size()), slot_holders(slots_.size());
  const auto count = [&](const Lease& lease) {
    for (const PageId page : lease.pages) ++page_holders[page];
    if (lease.slot != kNoSlot) ++slot_holders[lease.slot];
  };
  for (const Entry& entry : entries_) count(entry.lease);
  for (const Lease* lease : leases) count(*lease);

  const auto agrees = [](const SharedPool& pool, const std::vector<int>& holders) {
    for (int id = 0; id < pool.size(); ++id) {
      if (pool.holders(id) != holders[id]) return false;
    }
    return pool.free_count() == std::ranges::count(holders, 0);
  };
  return agrees(pages_, page_holders) && agrees(slots_, slot_holders);
}

}  // namespace qwick
