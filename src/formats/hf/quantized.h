#pragma once

#include <optional>
#include <string>

#include "formats/reading/fields.h"
#include "formats/reading/tensor_directory.h"

namespace qwick {

// A config.json's quantization_config.
struct QuantizedScheme {
  enum class Method { kFp8, kGptq, kAwq };
  Method method = Method::kFp8;
  std::string label;
  int bits = 0;
  int group_rows = 1;     // how many rows share a scale
  int group_columns = 0;  // 0: a whole row
  bool has_zeros = false;
  int zero_shift = 0;  // to add to a stored zero
};

// Throws for a scheme that we cannot read.
std::optional<QuantizedScheme> read_quantized_scheme(const Fields& top);

// `module` is the matrix's name without ".weight". Empty if the checkpoint left this matrix unquantised.
std::optional<RowSource> take_quantized(TensorDirectory& directory, const QuantizedScheme& scheme,
                                        const std::string& module, const TensorSpec& spec);

// Whether the tensor belongs to a quantised matrix and does not change it.
bool is_quantizer_leftover(const TensorDirectory& directory, const std::string& name);

}  // namespace qwick
