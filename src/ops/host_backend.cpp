#include "ops/host_backend.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "ops/rotations.h"

namespace qwick {

Footprint HostBackend::footprint(const MixerShapes& shapes, int /*max_rows*/) const {
  return {.page_bytes = page_part_bytes(shapes) * shapes.attention.layers * shapes.attention.kv_heads +
                        shapes.attention.index_page_bytes(),
          .slot_bytes = default_slot_bytes(shapes)};
}

void HostBackend::prepare_for_shapes() {
  rotations_.reserve(2 * shapes_.attention.rotary.frequencies.size() * max_rows_);
}

void HostBackend::allocate_rows(int width, int count) {
  rows_.push_back(Mapping::zeroed(sizeof(float) * width * count));
}

void HostBackend::allocate_units(int pages, int slots) {
  pools_ = {UnitPool(pages, page_bytes()), UnitPool(slots, slot_bytes())};
}

std::byte* HostBackend::page_part(PageId page, int layer, int kv_head) const {
  return pools_.pages.address(page) + (layer * shapes_.attention.kv_heads + kv_head) * page_part_bytes(shapes_);
}

float* HostBackend::state(SlotId slot, int layer) const {
  return reinterpret_cast<float*>(pools_.slots.address(slot)) + layer * shapes_.delta_net.state_floats();
}

float* HostBackend::ring_row(SlotId slot, const Ring& ring, int token) const {
  return reinterpret_cast<float*>(pools_.slots.address(slot) + offset_in_slot(ring)) + ring.offset_of(token);
}

const std::uint16_t* HostBackend::index_keys(PageId page, int layer) const {
  return reinterpret_cast<const std::uint16_t*>(pools_.pages.address(page) + index_keys_offset(layer));
}

void HostBackend::discard(CacheUnit unit, std::int32_t id) { pools_[unit].discard(id); }

void HostBackend::copy(CacheUnit unit, std::int32_t from, std::int32_t to) {
  std::ranges::copy(pools_[unit].use(from), pools_[unit].use(to).begin());
}

void HostBackend::save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const {
  std::copy_n(pools_[unit].use(id).data() + offset, to.size(), to.begin());
}

void HostBackend::restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) {
  std::ranges::copy(from, pools_[unit].use(id).data() + offset);
}

void HostBackend::begin_step() {
  compute_rotations(shapes_.attention.rotary, batch().positions, rotations_);
  for (const Batch::Sequence& sequence : batch().sequences) {
    for (const PageId page : sequence.pages) pools_.pages.use(page);
    const std::span<std::byte> slot = pools_.slots.use(sequence.slot);
    if (sequence.past == 0 && !slot.empty()) std::memset(slot.data(), 0, slot.size());
  }
}

const float* HostBackend::rotation(int row) const {
  return rotations_.data() + 2 * shapes_.attention.rotary.frequencies.size() * row;
}

void HostBackend::upload(std::span<const float> values, Rows to) {
  QWICK_ASSERT(values.size() <= capacity(to));
  std::ranges::copy(values, row(to, 0));
}

void HostBackend::download(Rows from, std::span<float> values) {
  QWICK_ASSERT(values.size() <= capacity(from));
  std::copy_n(row(from, 0), values.size(), values.begin());
}

}  // namespace qwick
