#include "backends/cuda/tensors.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cuda/kernels/rows.h"

namespace qwick::cuda {
namespace {

constexpr size_t aligned(size_t bytes) { return (bytes + 127) / 128 * 128; }

Format format_on_device(const PackedMatrix& matrix) { return is_float(matrix.format) ? Format::kF16 : matrix.format; }
size_t tile_bytes_on_device(const PackedMatrix& matrix) {
  return packed_bytes(format_on_device(matrix), matrix.rows, matrix.columns);
}
size_t scale_bytes_on_device(const PackedMatrix& matrix) {
  return matrix.column_scales != nullptr ? sizeof(float) * matrix.columns : 0;
}
size_t arena_bytes(const PackedMatrix& matrix) {
  return aligned(scale_bytes_on_device(matrix)) + aligned(tile_bytes_on_device(matrix));
}

}  // namespace

// Fills an arena from the front.
class Tensors::Uploader {
 public:
  Uploader(Queue& queue, std::byte* arena) : queue_(queue), next_(arena), staging_(queue) {}

  const std::byte* put(const void* from, size_t bytes) {
    queue_.upload(next_, from, bytes);
    return take(bytes);
  }

  DeviceMatrix put(const PackedMatrix& matrix) {
    const Format format = format_on_device(matrix);
    DeviceMatrix result = {.gain = 1,
                           .rows = matrix.rows,
                           .columns = matrix.columns,
                           .tile_bytes = static_cast<int>(tile_bytes(format, matrix.columns)),
                           .block_bytes = static_cast<std::uint16_t>(block_bytes(format)),
                           .header_bytes = static_cast<std::uint16_t>(group_header_bytes(format)),
                           .format = static_cast<int>(format)};
    if (matrix.column_scales != nullptr)
      put_scales({matrix.column_scales, static_cast<size_t>(matrix.columns)}, result);
    result.tiles = is_float(format) ? put_floats(matrix) : put(matrix.tiles, matrix.bytes());
    return result;
  }

 private:
  std::byte* take(size_t bytes) { return std::exchange(next_, next_ + aligned(bytes)); }

  void put_scales(std::span<const float> scales, DeviceMatrix& matrix) {
    const float largest = std::abs(std::ranges::max(scales, {}, [](float scale) { return std::abs(scale); }));
    if (largest > 0) matrix.gain = largest;
    std::vector<float> normalized(scales.size());
    std::ranges::transform(scales, normalized.begin(), [&](float scale) { return scale / matrix.gain; });
    // An MLP's gate and up projection usually have the same scales. One copy for both shows the kernels that.
    if (normalized != last_scales_) {
      last_on_device_ = reinterpret_cast<const float*>(put(normalized.data(), scales.size_bytes()));
      last_scales_ = std::move(normalized);
    }
    matrix.column_scales = last_on_device_;
  }

  const std::byte* put_floats(const PackedMatrix& matrix) {
    constexpr size_t kMostBlocks = 1 << 15;
    const size_t stored_bytes = block_bytes(matrix.format), blocks = matrix.bytes() / stored_bytes;
    std::byte* tiles = take(tile_bytes_on_device(matrix));
    for (size_t first = 0; first < blocks; first += kMostBlocks) {
      const auto count = static_cast<int>(std::min(kMostBlocks, blocks - first));
      auto* stored = staging_.get<std::byte>(count * stored_bytes);
      queue_.upload(stored, matrix.tiles + first * stored_bytes, count * stored_bytes);
      queue_.add(
          repack_kernel(), {{divide_up(count, kRowThreads / kWarpThreads)}, kRowThreads},
          RepackArguments{stored, tiles + first * block_bytes(Format::kF16), count, static_cast<int>(matrix.format)});
      queue_.flush();
    }
    return tiles;
  }

  Queue& queue_;
  std::byte* next_;
  Buffer staging_;
  std::vector<float> last_scales_;
  const float* last_on_device_ = nullptr;
};

void Tensors::add(const PackedMatrix& matrix) { waiting_matrices_.push_back(matrix); }

void Tensors::add(std::span<const float> values) { waiting_vectors_.push_back(values); }

void Tensors::add_rows(int width, int count) { rows_.emplace_back(queue_, static_cast<size_t>(width) * count); }

void Tensors::upload() {
  for (RowStorage& rows : rows_) rows.memory.get<float>(rows.floats);
  size_t bytes = 0;
  for (const PackedMatrix& matrix : waiting_matrices_) bytes += arena_bytes(matrix);
  for (const std::span<const float> values : waiting_vectors_) bytes += aligned(values.size_bytes());
  if (bytes == 0) return;

  Uploader uploader(queue_, arenas_.emplace_back(queue_).get<std::byte>(bytes));
  for (const PackedMatrix& matrix : std::exchange(waiting_matrices_, {})) matrices_.push_back(uploader.put(matrix));
  for (const std::span<const float> values : std::exchange(waiting_vectors_, {})) {
    vectors_.push_back(reinterpret_cast<const float*>(uploader.put(values.data(), values.size_bytes())));
  }
  queue_.device().wait();
}

std::vector<DeviceMlp> Tensors::stream(ExpertSource& source) {
  source.request_all();
  queue_.flush();  // The kernels that read the last layer's experts must come before the copies.
  size_t bytes = 0;
  for (const ExpertWeights& each : source.experts()) {
    bytes += arena_bytes(each.gate) + arena_bytes(each.up) + arena_bytes(each.down);
  }
  Uploader uploader(queue_, streamed_.get_exactly(bytes));
  std::vector<DeviceMlp> experts(source.experts().size());
  for (auto arrived = source.next(); !arrived.empty(); arrived = source.next()) {
    for (const ExpertWeights& each : arrived) {
      experts[each.expert] = {uploader.put(each.gate), uploader.put(each.up), uploader.put(each.down)};
    }
  }
  queue_.device().wait();
  return experts;
}

}  // namespace qwick::cuda
