#pragma once

#include <array>
#include <vector>

#include "base/os/mapping.h"
#include "formats/onnx/export.h"
#include "ops/cache_memory.h"
#include "ops/unit_pool.h"

namespace qwick::onnxruntime {

// The engine shares pages and slots among sequences, but a graph wants a sequence's keys, values and state in one
// piece. A lane holds such a working copy. It is kept from step to step, so only what has changed is copied.
//
// The lanes divide a fixed room among themselves, so there are many for short sequences, and one for the longest.
class Lanes final : public CacheMemory {
 public:
  struct Room {
    int tokens = 0;  // of all lanes together, in whole pages
    int lanes = 1;   // at most
  };
  // A graph that does not update in place reads the past side and writes the present one, and then they change places.
  enum Side { kPast, kPresent };

  Lanes(const onnx::Export& model, Room room);
  static size_t bytes_of(std::span<const onnx::Carried> tensors);

  // Returns each sequence's lane. They get the first lanes, and if there are too few, the rest take turns in the last.
  std::span<const int> assign(std::span<const Batch::Sequence> sequences);
  // These two come before and after the graph has computed `rows` tokens that follow `past`.
  void load(int lane, const Batch::Sequence& sequence, int past, int rows);
  void store(int lane, const Batch::Sequence& sequence, int past, int rows);

  // Keys and values lie as [lane][head][token][width], with room for so many tokens.
  int capacity(Side side) const { return capacities_[side]; }
  std::byte* keys_or_values(size_t tensor, int lane, Side side) const;
  std::byte* state(size_t tensor, int lane, Side side) const;

  size_t page_bytes() const override { return token_offsets_.back() * kPageTokens; }
  size_t slot_bytes() const override { return state_offsets_.back(); }
  void allocate_cache(int pages, int slots) override;
  void discard(CacheUnit unit, std::int32_t id) override;
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override;
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override;
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override;

 private:
  // Each write to a page gives it a new version, and a copy of a page keeps the version. No page has version 0.
  using Version = std::uint64_t;
  struct Lane {
    std::vector<Version> pages;  // that it holds
    SlotId slot = kNoSlot;       // whose state it holds
    // A state is large, so its slot is brought up to date only if it is read.
    mutable bool is_ahead_of_slot = false;
  };
  enum class Direction { kIntoLane, kOutOfLane };

  int count() const;
  void resize(int capacity);
  void commit_room(int tokens);
  bool holds(const Lane& lane, const Batch::Sequence& sequence) const;
  void move_tokens(Direction direction, int lane, PageId page, int first, int end) const;
  void move_state(Direction direction, int lane, SlotId slot) const;
  void update_slot(SlotId slot) const;
  void forget(CacheUnit unit, std::int32_t id);
  std::byte* address(CacheUnit unit, std::int32_t id) const;

  const onnx::Export& model_;
  Room room_;
  std::vector<size_t> token_offsets_, state_offsets_;  // of each tensor, and of their end
  std::array<Mapping, 2> keys_and_values_, states_;    // by side
  std::array<int, 2> capacities_{};
  int committed_tokens_ = 0;  // at the start of each tensor's room
  std::vector<Lane> lanes_;
  std::vector<int> assigned_;

  UnitPools pools_;
  std::vector<Version> versions_;
  Version last_version_ = 0;
};

}  // namespace qwick::onnxruntime
