#include "formats/tensor_directory.h"

#include <utility>

namespace qwick {
namespace {

// File types disagree on whether a convolution is [C, 1, 4] or [C, 4], and a one-row matrix [1, H] or [H].
std::vector<std::uint64_t> without_ones(std::vector<std::uint64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

TensorDirectory::TensorDirectory(std::vector<StoredTensor> tensors, std::string origin, std::string type_advice)
    : origin_(std::move(origin)), type_advice_(std::move(type_advice)) {
  for (StoredTensor& tensor : tensors) {
    Entry& entry = entries_[tensor.name];
    if (entry.tensor) tensor.fail_because(ErrorKind::kBadModel, "is listed twice");
    entry.tensor = std::make_shared<const StoredTensor>(std::move(tensor));
  }
}

const StoredTensor& TensorDirectory::at(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    fail(ErrorKind::kBadModel, "{} lacks the tensor {}, which its config calls for", origin_, name);
  }
  return *found->second.tensor;
}

CheckpointTensor TensorDirectory::take(const std::string& name, const TensorSpec& spec, const Slice& slice) {
  const StoredTensor& tensor = at(name);
  if (tensor.encoding == nullptr || (!spec.is_matrix() && !is_float(tensor.encoding->format))) {
    tensor.fail_because(ErrorKind::kUnsupported,
                        fmt::format("has the type {}, which qwick cannot read; {}", tensor.type, type_advice_));
  }
  const std::uint64_t length = slice.length_before + spec.length() + slice.length_after;
  const std::uint64_t width = spec.size() / spec.length();
  const auto shape = without_ones({static_cast<std::uint64_t>(slice.experts), length, width});
  if (without_ones(tensor.shape) != shape) {
    tensor.fail_because(ErrorKind::kBadModel, fmt::format("has the shape {}, and the config calls for {}",
                                                          format_shape(tensor.shape), format_shape(shape)));
  }

  Entry& entry = entries_.at(name);
  entry.taken = true;
  const std::uint64_t expert = slice.experts > 1 ? *spec.expert : 0;
  const std::uint64_t weights_before = (expert * length + slice.length_before) * width;
  return {.spec = spec, .stored = entry.tensor, .offset = tensor.offset + tensor.encoding->bytes(weights_before)};
}

void TensorDirectory::require_rest_skippable(const std::function<bool(const std::string&)>& is_skippable) const {
  for (const auto& [name, entry] : entries_) {
    if (entry.taken || is_skippable(name)) continue;
    entry.tensor->fail_because(ErrorKind::kUnsupported,
                               "has no place in the model that the config describes, so qwick would run it wrongly");
  }
}

}  // namespace qwick
