#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/os/file.h"
#include "base/threads/thread_pool.h"
#include "formats/model/tensor_spec.h"
#include "formats/model_file/layout.h"
#include "formats/model_file/sections.h"
#include "quant/format.h"
#include "types/vocabulary.h"

namespace qwick {

struct PlannedTensor {
  TensorSpec spec;
  Format format = Format::kF32;  // of a matrix
  bool has_column_scales = false;
  // Set by plan_model_file().
  std::uint64_t offset = 0;
  std::uint64_t column_scales_offset = 0;
};

PlannedTensor plan_tensor(const TensorSpec& spec, Format stored, Quantization quantization);
// The weights of a BF16 checkpoint after conversion, without its vision tower.
std::uint64_t converted_bytes(const ModelConfig& config, Quantization quantization);

struct ModelPlan {
  std::string head;  // all that precedes the weights, for a file that ends with them
  std::uint64_t weights_end = 0;
  std::uint64_t file_size = 0;  // with the checksums, which follow the weights
};

// Gives every tensor its place before any weight is read, so that threads can write in any order.
ModelPlan plan_model_file(const ModelSettings& settings, const Vocabulary& vocabulary,
                          std::span<PlannedTensor> tensors);

// Completes a file that holds the plan's weights, with their checksums and then the head.
void seal_model_file(File& file, ModelPlan plan, const layout::SourceChecksums& source, ThreadPool& pool);

}  // namespace qwick
