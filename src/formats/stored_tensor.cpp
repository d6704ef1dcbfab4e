#include "formats/stored_tensor.h"

#include <algorithm>
#include <utility>

#include "formats/source_files.h"

namespace qwick {

std::uint64_t StoredTensor::bytes() const {
  constexpr std::uint64_t kMaxWeights = std::uint64_t{1} << 48;
  std::uint64_t weights = 1;
  for (const std::uint64_t size : shape) {
    if (size != 0 && weights > kMaxWeights / size) {
      fail_because(ErrorKind::kBadModel, "has the impossibly large shape " + format_shape(shape));
    }
    weights *= size;
  }
  if (encoding == nullptr) return 0;
  if ((shape.empty() ? 1 : shape.back()) % encoding->unit_weights != 0) {
    fail_because(ErrorKind::kBadModel,
                 fmt::format("has the shape {}, whose rows are not whole blocks of {}", format_shape(shape), type));
  }
  return encoding->bytes(weights);
}

void StoredTensor::fail_because(ErrorKind kind, std::string_view problem) const {
  fail(kind, "{}: tensor {} {}", file->path().string(), name, problem);
}

void place_tensors(std::span<StoredTensor> tensors, std::uint64_t data_start) {
  if (tensors.empty()) return;
  const std::uint64_t file_size = tensors.front().file->size();
  const std::uint64_t data_size = file_size - std::min(file_size, data_start);
  std::ranges::sort(tensors, {}, &StoredTensor::offset);

  std::uint64_t taken = 0;
  for (StoredTensor& tensor : tensors) {
    const std::uint64_t bytes = tensor.bytes();
    if (tensor.offset > data_size || bytes > data_size - tensor.offset) {
      tensor.fail_because(
          ErrorKind::kBadModel,
          fmt::format("lies past the end of the file, which is cut short or damaged; {}", kDownloadAgain));
    }
    if (bytes > 0 && std::exchange(taken, tensor.offset + bytes) > tensor.offset) {
      tensor.fail_because(ErrorKind::kBadModel, "overlaps the tensor before it");
    }
    tensor.offset += data_start;
  }
}

std::string format_shape(std::span<const std::uint64_t> shape) {
  std::string sizes;
  for (const std::uint64_t size : shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  return "[" + sizes + "]";
}

}  // namespace qwick
