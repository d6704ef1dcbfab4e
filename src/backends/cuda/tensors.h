#pragma once

#include <deque>
#include <vector>

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/queue.h"
#include "ops/operations.h"
#include "quant/packed_matrix.h"

namespace qwick::cuda {

struct DeviceMlp {
  DeviceMatrix gate, up, down;

  // Returns whether one loop over one input can multiply by both the gate and the up projection.
  bool gate_matches() const { return gate.format == up.format && takes_the_same_input(gate, up); }
};

// The GPU's copies of the weights, and the activations. Nothing is allocated before upload(), so that the memory can
// be planned first.
class Tensors {
 public:
  explicit Tensors(Queue& queue) : queue_(queue) {}

  void add(const PackedMatrix& matrix);
  void add(std::span<const float> values);
  void add_rows(int width, int count);
  // Allocates and uploads everything that has been added since the last call.
  void upload();
  // Uploads all of the source's experts over those of the last call, and returns them in order.
  std::vector<DeviceMlp> stream(ExpertSource& source);

  DeviceMlp operator[](const Mlp& mlp) const { return {(*this)[mlp.gate], (*this)[mlp.up], (*this)[mlp.down]}; }
  const DeviceMatrix& operator[](Matrix handle) const { return matrices_[static_cast<size_t>(handle)]; }
  const float* operator[](Vector handle) const { return vectors_[static_cast<size_t>(handle)]; }
  float* operator[](Rows handle) const { return rows_[static_cast<size_t>(handle)].memory.as<float>(); }

 private:
  struct RowStorage {
    RowStorage(Queue& queue, size_t size) : memory(queue), floats(size) {}
    Buffer memory;
    size_t floats;
  };
  class Uploader;

  Queue& queue_;
  std::vector<PackedMatrix> waiting_matrices_;
  std::vector<std::span<const float>> waiting_vectors_;
  std::deque<Buffer> arenas_;
  Buffer streamed_{queue_};
  std::vector<DeviceMatrix> matrices_;
  std::vector<const float*> vectors_;
  std::deque<RowStorage> rows_;
};

inline size_t bytes_of(const DeviceMatrix& matrix) {
  return static_cast<size_t>(tile_count(matrix.rows)) * matrix.tile_bytes;
}

}  // namespace qwick::cuda
