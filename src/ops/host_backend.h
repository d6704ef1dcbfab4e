#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/os/mapping.h"
#include "ops/backend.h"
#include "ops/draft_log.h"

namespace qwick {

// What back ends that compute in the host's memory share: the storage behind the handles, and the operations that only
// move data.
class HostBackend : public Backend {
 public:
  void configure(const MixerShapes& shapes, int max_rows) override;
  Matrix add_matrix(const PackedMatrix& matrix) override;
  Vector add_vector(std::span<const float> values) override;
  Rows add_rows(int width) override;
  Coarse add_coarse(const CoarseMatrix& matrix) override;

  size_t page_bytes() const override;
  size_t slot_bytes() const override;
  void allocate_cache(int pages, int slots) override;
  void discard(CacheUnit unit, std::int32_t id) override;
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override;
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override;
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override;

  void begin(const Batch& batch) override;
  void embed(Matrix table, Rows out) override;
  void add_deep_stack(int layer, Rows x) override;
  void carry(Rows x, Rows previous) override;
  void recall(Rows previous) override;
  void finish() override;

  void upload(std::span<const float> values, Rows to) override;
  void download(Rows from, std::span<float> values) override;

 protected:
  // Tokens on their way through a DeltaNet layer.
  struct DeltaInputs {
    const float *qkv, *a, *b;
    int rows;
  };

  // A line is one element of each key, or of each value, in a page.
  explicit HostBackend(size_t kv_line_bytes) : kv_line_bytes_(kv_line_bytes) {}

  const MixerShapes& shapes() const { return shapes_; }
  const Batch& batch() const { return *batch_; }
  std::span<const PackedMatrix> matrices() const { return matrices_; }
  const PackedMatrix& matrix(Matrix handle) const { return matrices_[static_cast<size_t>(handle)]; }
  const CoarseMatrix& coarse(Coarse handle) const { return coarse_[static_cast<size_t>(handle)]; }
  const float* vector(Vector handle) const { return vectors_[static_cast<size_t>(handle)]; }
  int width(Rows handle) const { return rows_[static_cast<size_t>(handle)].width; }
  float* row(Rows handle, int index) const {
    return rows_[static_cast<size_t>(handle)].memory.as<float>() + static_cast<size_t>(index) * width(handle);
  }

  // One head's part of a page: its 32 keys, then its 32 values. The order within each is the back end's.
  std::byte* page_part(PageId page, int layer, int kv_head) const;
  float* state(SlotId slot, int layer) const;
  // A row's cosine for each rotary pair, then its sines.
  const float* rotation(int row) const;

  void keep_drafts(const DeltaNetOp& op) const;
  DeltaInputs accepted_drafts(const DeltaNetOp& op, const Batch::Sequence& sequence) const;

  void deliver(const Batch::Output& output, std::span<const float> hidden, std::span<float> logits);

 private:
  struct RowStorage {
    int width;
    Mapping memory;
  };

  size_t page_part_bytes() const;
  const Mapping& memory_of(CacheUnit unit) const { return unit == CacheUnit::kPage ? pages_ : slots_; }
  std::byte* address(CacheUnit unit, std::int32_t id) const { return memory_of(unit).data() + id * bytes(unit); }
  std::array<DraftLog::Part, 3> draft_parts(int layer) const;
  DraftLog::Part carried_part() const;
  float* carried(SlotId slot) const { return state(slot, shapes_.delta_net.layers); }
  const float* last_row(const Batch::Sequence& sequence) const;

  size_t kv_line_bytes_;
  MixerShapes shapes_;
  int max_rows_ = 0;
  std::vector<PackedMatrix> matrices_;
  std::vector<CoarseMatrix> coarse_;
  std::vector<const float*> vectors_;
  std::vector<RowStorage> rows_;
  Mapping pages_;
  Mapping slots_;
  DraftLog drafts_;

  const Batch* batch_ = nullptr;
  std::vector<float> rotations_;
  Sampler sampler_;
};

}  // namespace qwick
