#pragma once

#include <memory>
#include <utility>

#include "ops/backend.h"

namespace qwick::test {

// A back end as a new port would begin. It borrows the required primitives of another, and none of its fused
// operations, so everything else runs as the defaults compose it.
class PrimitivesOnly final : public Backend {
 public:
  explicit PrimitivesOnly(std::unique_ptr<Backend> device) : device_(std::move(device)) {}

  Capabilities capabilities() const override { return device_->capabilities(); }
  Footprint footprint(const MixerShapes& shapes, int max_rows) const override {
    return device_->footprint(shapes, max_rows);
  }
  std::unique_ptr<Backend> make_sibling() override { return std::make_unique<PrimitivesOnly>(device_->make_sibling()); }

  void discard(CacheUnit unit, std::int32_t id) override { device_->discard(unit, id); }
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override { device_->copy(unit, from, to); }
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override {
    device_->save(unit, id, offset, to);
  }
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override {
    device_->restore(unit, id, offset, from);
  }

  void upload(std::span<const float> values, Rows to) override { device_->upload(values, to); }
  void download(Rows from, std::span<float> values) override { device_->download(from, values); }
  void multiply(Rows in, Matrix weight, Rows out, int count) override { device_->multiply(in, weight, out, count); }
  void attention(const AttentionOp& op) override { device_->attention(op); }
  void append_to_cache(const AttentionOp& op) override { device_->append_to_cache(op); }

 private:
  void prepare_for_shapes() override { device_->configure(shapes_, max_rows_); }
  void store_matrix(const PackedMatrix& matrix) override { device_->add_matrix(matrix); }
  void store_vector(std::span<const float> values) override { device_->add_vector(values); }
  void allocate_rows(int width, int count) override { device_->add_rows(width, count); }
  void allocate_units(int pages, int slots) override { device_->allocate_cache(pages, slots); }
  void begin_step() override { device_->begin(batch()); }
  void finish_step() override { device_->finish(); }

  std::unique_ptr<Backend> device_;
};

}  // namespace qwick::test
