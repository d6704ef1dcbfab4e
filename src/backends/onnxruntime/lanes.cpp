#include "backends/onnxruntime/lanes.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace qwick::onnxruntime {
namespace {

constexpr int kLeastCapacity = 256, kNoLane = -1;

std::vector<size_t> offsets_of(std::span<const onnx::Carried> tensors) {
  constexpr size_t kAlignment = 64;
  std::vector<size_t> offsets = {0};
  for (const onnx::Carried& tensor : tensors) {
    offsets.push_back(offsets.back() + (tensor.bytes() + kAlignment - 1) / kAlignment * kAlignment);
  }
  return offsets;
}

}  // namespace

size_t Lanes::bytes_of(std::span<const onnx::Carried> tensors) { return offsets_of(tensors).back(); }

Lanes::Lanes(const onnx::Export& model, Room room)
    : model_(model),
      room_(room),
      token_offsets_(offsets_of(model.keys_and_values)),
      state_offsets_(offsets_of(model.states)),
      lanes_(room.lanes, {.pages = std::vector<Version>(pages_for(room.tokens))}) {
  QWICK_ASSERT(model.updates_in_place || room.lanes == 1);
  for (int side = 0; side < (model.updates_in_place ? 1 : 2); ++side) {
    keys_and_values_[side] = Mapping::reserved(token_offsets_.back() * room.tokens);
    states_[side] = Mapping::zeroed(slot_bytes() * room.lanes);
  }
}

std::byte* Lanes::keys_or_values(size_t tensor, int lane, Side side) const {
  return keys_and_values_[model_.updates_in_place ? kPast : side].data() + token_offsets_[tensor] * room_.tokens +
         model_.keys_and_values[tensor].bytes() * capacity(side) * lane;
}

std::byte* Lanes::state(size_t tensor, int lane, Side side) const {
  return states_[model_.updates_in_place ? kPast : side].data() + state_offsets_[tensor] * room_.lanes +
         model_.states[tensor].bytes() * lane;
}

int Lanes::count() const { return std::min(room_.lanes, room_.tokens / std::max(capacity(kPast), 1)); }

void Lanes::resize(int capacity) {
  capacities_.fill(capacity);
  for (Lane& lane : lanes_) std::ranges::fill(lane.pages, 0);
}

void Lanes::commit_room(int tokens) {
  if (tokens <= committed_tokens_) return;
  const int wanted = std::min(static_cast<int>(std::bit_ceil<unsigned>(tokens)), room_.tokens);
  for (const Mapping& side : keys_and_values_) {
    for (size_t tensor = 0; side.size() > 0 && tensor < model_.keys_and_values.size(); ++tensor) {
      side.commit(token_offsets_[tensor] * room_.tokens, model_.keys_and_values[tensor].bytes() * wanted);
    }
  }
  committed_tokens_ = wanted;
}

bool Lanes::holds(const Lane& lane, const Batch::Sequence& sequence) const {
  if (sequence.past == 0) return false;
  const int last = (sequence.past - 1) / kPageTokens;
  return slot_bytes() > 0 ? lane.slot == sequence.slot : lane.pages[last] == versions_[sequence.pages[last]];
}

std::span<const int> Lanes::assign(std::span<const Batch::Sequence> sequences) {
  const int wanted = static_cast<int>(sequences.size());
  unsigned longest = kLeastCapacity;
  for (const Batch::Sequence& sequence : sequences)
    longest = std::max<unsigned>(longest, sequence.past + sequence.rows);
  const int needed = std::min(static_cast<int>(std::bit_ceil(longest)), room_.tokens);
  const bool is_wasteful = needed < capacity(kPast) && count() < std::min(wanted, room_.lanes);
  if (model_.updates_in_place && (needed > capacity(kPast) || is_wasteful)) resize(needed);

  const int usable = std::min(wanted, count());
  const auto is_free = [&](int lane) { return std::ranges::count(assigned_, lane) == 0; };
  assigned_.assign(wanted, kNoLane);
  for (int i = 0; i < wanted; ++i) {
    for (int lane = 0; lane < usable && assigned_[i] == kNoLane; ++lane) {
      if (holds(lanes_[lane], sequences[i]) && is_free(lane)) assigned_[i] = lane;
    }
  }
  for (int next = 0; int& lane : assigned_) {
    while (next < usable - 1 && !is_free(next)) ++next;
    if (lane == kNoLane) lane = next;
  }
  return assigned_;
}

void Lanes::move_tokens(Direction direction, int lane, PageId page, int first, int end) const {
  for (size_t tensor = 0; const onnx::Carried& carried : model_.keys_and_values) {
    const size_t heads = carried.shape[0], width = carried.bytes() / heads;
    std::byte* in_page =
        address(CacheUnit::kPage, page) + token_offsets_[tensor] * kPageTokens + first % kPageTokens * width;
    std::byte* in_lane = keys_or_values(tensor++, lane, kPast) + first * width;
    for (size_t head = 0; head < heads; ++head, in_page += kPageTokens * width, in_lane += capacity(kPast) * width) {
      const bool is_inwards = direction == Direction::kIntoLane;
      std::memcpy(is_inwards ? in_lane : in_page, is_inwards ? in_page : in_lane, (end - first) * width);
    }
  }
}

void Lanes::move_state(Direction direction, int lane, SlotId slot) const {
  for (size_t tensor = 0; tensor < model_.states.size(); ++tensor) {
    std::byte *in_slot = address(CacheUnit::kSlot, slot) + state_offsets_[tensor],
              *in_lane = state(tensor, lane, kPast);
    const bool is_inwards = direction == Direction::kIntoLane;
    std::memcpy(is_inwards ? in_lane : in_slot, is_inwards ? in_slot : in_lane, model_.states[tensor].bytes());
  }
}

void Lanes::update_slot(SlotId slot) const {
  const auto holder = std::ranges::find(lanes_, slot, &Lane::slot);
  if (slot == kNoSlot || holder == lanes_.end() || !std::exchange(holder->is_ahead_of_slot, false)) return;
  move_state(Direction::kOutOfLane, static_cast<int>(holder - lanes_.begin()), slot);
}

void Lanes::load(int lane, const Batch::Sequence& sequence, int past, int rows) {
  if (!model_.updates_in_place) {
    if (capacity(kPast) != past) resize(past);
    capacities_[kPresent] = past + rows;
  }
  commit_room(capacity(kPresent) * (lane + 1));
  std::vector<Version>& held = lanes_[lane].pages;
  for (int index = 0; index < pages_for(past); ++index) {
    const PageId page = sequence.pages[index];
    if (std::exchange(held[index], versions_[page]) == versions_[page]) continue;
    move_tokens(Direction::kIntoLane, lane, page, index * kPageTokens,
                std::min((index + 1) * kPageTokens, capacity(kPast)));
  }
  // The graph may fail after it has begun to write.
  std::fill(&held[past / kPageTokens], held.data() + pages_for(past + rows), 0);

  if (slot_bytes() == 0 || (past > 0 && lanes_[lane].slot == sequence.slot)) return;
  if (past > 0) update_slot(sequence.slot);
  forget(CacheUnit::kSlot, sequence.slot);
  update_slot(lanes_[lane].slot);
  lanes_[lane].slot = sequence.slot;
  if (past > 0) return move_state(Direction::kIntoLane, lane, sequence.slot);
  for (size_t i = 0; i < model_.states.size(); ++i) std::memset(state(i, lane, kPast), 0, model_.states[i].bytes());
}

void Lanes::store(int lane, const Batch::Sequence& sequence, int past, int rows) {
  if (!model_.updates_in_place) {
    std::swap(keys_and_values_[kPast], keys_and_values_[kPresent]);
    std::swap(states_[kPast], states_[kPresent]);
    capacities_[kPast] = capacities_[kPresent];
  }
  lanes_[lane].is_ahead_of_slot = true;
  for (int index = past / kPageTokens; index < pages_for(past + rows); ++index) {
    const PageId page = sequence.pages[index];
    move_tokens(Direction::kOutOfLane, lane, page, std::max(past, index * kPageTokens),
                std::min(past + rows, (index + 1) * kPageTokens));
    lanes_[lane].pages[index] = versions_[page] = ++last_version_;
  }
}

void Lanes::allocate_cache(int pages, int slots) {
  pools_ = {UnitPool(pages, page_bytes()), UnitPool(slots, slot_bytes())};
  versions_.resize(pages);
}

std::byte* Lanes::address(CacheUnit unit, std::int32_t id) const { return pools_[unit].use(id).data(); }

// Says that the unit is about to get other contents.
void Lanes::forget(CacheUnit unit, std::int32_t id) {
  if (unit == CacheUnit::kPage) {
    versions_[id] = ++last_version_;
  } else if (const auto holder = std::ranges::find(lanes_, id, &Lane::slot); holder != lanes_.end()) {
    holder->slot = kNoSlot;
  }
}

void Lanes::discard(CacheUnit unit, std::int32_t id) {
  forget(unit, id);
  pools_[unit].discard(id);
}

void Lanes::copy(CacheUnit unit, std::int32_t from, std::int32_t to) {
  forget(unit, to);
  save(unit, from, 0, {address(unit, to), bytes(unit)});
  if (unit == CacheUnit::kPage) versions_[to] = versions_[from];
}

void Lanes::save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const {
  if (unit == CacheUnit::kSlot) update_slot(id);
  std::copy_n(address(unit, id) + offset, to.size(), to.begin());
}

void Lanes::restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) {
  forget(unit, id);
  std::ranges::copy(from, address(unit, id) + offset);
}

}  // namespace qwick::onnxruntime
