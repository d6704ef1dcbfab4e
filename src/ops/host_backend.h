#pragma once

#include <span>
#include <vector>

#include "base/os/mapping.h"
#include "ops/backend.h"
#include "ops/unit_pool.h"

namespace qwick {

// The storage behind the handles, for back ends that compute in the host's memory.
class HostBackend : public Backend {
 public:
  Footprint footprint(const MixerShapes& shapes, int max_rows) const override;

  void discard(CacheUnit unit, std::int32_t id) override;
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override;
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override;
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override;

  void upload(std::span<const float> values, Rows to) override;
  void download(Rows from, std::span<float> values) override;

 protected:
  // Returns the size of the 32 keys and values that one head has in a page.
  virtual size_t page_part_bytes(const MixerShapes& shapes) const = 0;

  void prepare_for_shapes() override;
  void allocate_rows(int width, int count) override;
  void allocate_units(int pages, int slots) override;
  void begin_step() override;
  void finish_step() override {}

  float* row(Rows handle, int index) const {
    return rows_[static_cast<size_t>(handle)].as<float>() + static_cast<size_t>(index) * width(handle);
  }
  // Returns one head's part of a page: its 32 keys, then its 32 values. The order within each is the back end's.
  std::byte* page_part(PageId page, int layer, int kv_head) const;
  const std::uint16_t* index_keys(PageId page, int layer) const;
  float* state(SlotId slot, int layer) const;
  float* ring_row(SlotId slot, const Ring& ring, int token) const;
  // Returns a row's cosine for each rotary pair, then its sines.
  const float* rotation(int row) const;

 private:
  std::vector<Mapping> rows_;
  UnitPools pools_;
  std::vector<float> rotations_;
};

}  // namespace qwick
