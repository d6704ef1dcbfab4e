#include "formats/hf/quantized_scheme.h"

#include <algorithm>

#include "base/os/folders.h"
#include "base/os/paths.h"
#include "base/strings/strings.h"
#include "formats/hf/config.h"
#include "formats/reading/source_files.h"
#include "names/checkpoint_names.h"

namespace qwick {
namespace {

using Method = QuantizedScheme::Method;

constexpr const char* kAdvice =
    "qwick reads FP8, GPTQ, AWQ, AutoRound, compressed-tensors and ModelOpt, so get one of those, the BF16 model or a "
    "GGUF";

void add_block_sizes(const Fields& fields, const std::string& key, QuantizedScheme& scheme) {
  if (!fields.has(key)) return;
  const auto block = fields.get<std::vector<int>>(key);
  if (block.size() != 2 || !std::ranges::all_of(block, [](int size) { return size > 0 && size <= kMaxWidth; })) {
    fields.reject(key, "two sizes");
  }
  scheme.block_heights.insert(scheme.block_heights.begin(), block[0]);
  scheme.group_sizes.insert(scheme.group_sizes.begin(), block[1]);
}

// A size of -1 or 0 stands for a whole row.
int read_group_size(const Fields& fields) {
  const int size = fields.get_in_range("group_size", -1, kMaxWidth);
  return size > 0 ? size : kMaxWidth;
}

QuantizedScheme read_fp8(const Fields& fields) {
  if (fields.get_or<std::string>("fmt", "e4m3") != "e4m3") fields.refuse("fmt", "qwick reads only e4m3");
  QuantizedScheme scheme = {.label = "fp8"};
  add_block_sizes(fields, "weight_block_size", scheme);
  return scheme;
}

QuantizedScheme read_gptq(const Fields& fields) {
  const int bits = fields.get<int>("bits");
  if (bits != 4 && bits != 8) fields.refuse("bits", "qwick reads GPTQ of 4 or 8");
  const auto format = fields.get_or<std::string>("checkpoint_format", "gptq");
  if (format != "gptq" && format != "gptq_v2") fields.refuse("checkpoint_format", "qwick reads gptq and gptq_v2");
  // Symmetric GPTQ files disagree on the zero point that they store, and do not say which, so it is not read.
  return {.method = Method::kGptq,
          .label = "gptq",
          .bits = bits,
          .group_sizes = {read_group_size(fields)},
          .has_zeros = !fields.get_or("sym", true),
          .zero_shift = format == "gptq" ? 1 : 0};
}

QuantizedScheme read_awq(const Fields& fields) {
  if (fields.get<int>("bits") != 4) fields.refuse("bits", "qwick reads AWQ of 4");
  if (to_lower_case(fields.get_or<std::string>("version", "gemm")) != "gemm")
    fields.refuse("version", "qwick reads only gemm");
  return {
      .method = Method::kAwq, .label = "awq", .bits = 4, .group_sizes = {read_group_size(fields)}, .has_zeros = true};
}

// AutoRound packs as GPTQ or AWQ do, and extra_config has the settings of the matrices that differ from the rest.
QuantizedScheme read_auto_round(const Fields& fields) {
  if (fields.get_or<std::string>("data_type", "int") != "int")
    fields.refuse("data_type", "qwick reads AutoRound's int");
  if (fields.has("rotation_config")) fields.refuse("rotation_config", "qwick cannot rotate activations");
  const auto packing = fields.get_or("packing_format", fields.get_or<std::string>("backend", "auto_round:auto_gptq"));
  const auto names = [&](std::string_view word) { return packing.find(word) != std::string::npos; };
  QuantizedScheme scheme = {.method = names("awq") ? Method::kAwq : Method::kGptq,
                            .label = "autoround",
                            .bits = fields.get_in_range("bits", 2, 8),
                            .group_sizes = {read_group_size(fields)},
                            .varies_by_matrix = true,
                            .has_zeros = names("awq") || !fields.get_or("sym", true),
                            .zero_shift = names("gptq") && !names("gptqmodel") ? 1 : 0};
  const Fields others = fields.object("extra_config");
  for (const std::string& name : others.keys()) {
    const Fields own = others.object(name);
    scheme.bits = std::min(scheme.bits, own.get_or("bits", scheme.bits));
    scheme.has_zeros |= !own.get_or("sym", true);
  }
  return scheme;
}

QuantizedScheme read_compressed_tensors(const Fields& fields) {
  if (!fields.object("transform_config").keys().empty()) {
    fields.refuse("transform_config", "qwick cannot rotate activations, so get another quantisation");
  }
  QuantizedScheme scheme = {.label = "compressed"};
  const Fields groups = fields.object("config_groups");
  for (const std::string& name : groups.keys()) {
    const Fields weights = groups.object(name).object("weights");
    const int bits = weights.find_in_range("num_bits", 2, 16).value_or(16);
    scheme.bits = std::min(scheme.bits, bits);
    scheme.may_have_fp4 |= bits == 4 && weights.get_or<std::string>("type", "int") == "float";
    if (weights.has("group_size")) scheme.group_sizes.insert(scheme.group_sizes.begin(), read_group_size(weights));
    add_block_sizes(weights, "block_structure", scheme);
  }
  return scheme;
}

QuantizedScheme read_model_opt(const Fields& fields) {
  const Fields holder = fields.has("quantization") ? fields.object("quantization") : fields;
  const auto algorithm = holder.get_or<std::string>("quant_algo", "");
  const bool is_fp8 = algorithm.starts_with("FP8");
  if (!is_fp8 && !algorithm.ends_with("NVFP4") && algorithm != "MIXED_PRECISION") {
    holder.refuse("quant_algo", "qwick reads ModelOpt's NVFP4 and FP8");
  }
  return {.label = is_fp8 ? "fp8" : "nvfp4", .bits = is_fp8 ? 8 : 4, .may_have_fp4 = !is_fp8};
}

// The description names the scheme of every tensor.
QuantizedScheme read_ascend(const Fields& description) {
  constexpr std::string_view kRead[] = {"FLOAT", "W8A8", "W8A8_DYNAMIC", "W8A8_MIX", "W8A16"};
  for (const std::string& name : description.keys()) {
    if (name.ends_with(".weight") && std::ranges::count(kRead, description.get<std::string>(name)) == 0) {
      description.refuse(name, "qwick reads msmodelslim's W8A8 and W8A16, so get one of those or the BF16 model");
    }
  }
  return {.label = "w8a8"};
}

}  // namespace

std::optional<QuantizedScheme> read_quantized_scheme(const std::filesystem::path& config) {
  const std::filesystem::path folder = absolute_path(config).parent_path();
  const Fields top = Fields::read(config);
  const bool is_folders_own = config.filename() == "config.json";
  if (const auto ascend = is_folders_own ? find_ascend_description(names_in_folder(folder)) : std::nullopt) {
    return read_ascend(Fields::read(folder / to_path(*ascend)));
  }
  for (const Fields& place : {top, text_fields(top)}) {
    if (place.has("quantization")) place.refuse("quantization", kAdvice);  // MLX's
    if (!place.has("quantization_config")) continue;
    const Fields fields = place.object("quantization_config");
    const auto method = fields.get_or<std::string>("quant_method", fields.has("quant_algo") ? "modelopt" : "");
    if (method == "fp8") return read_fp8(fields);
    if (method == "gptq") return read_gptq(fields);
    if (method == "awq") return read_awq(fields);
    if (method.ends_with("auto-round")) return read_auto_round(fields);
    if (method == "compressed-tensors") return read_compressed_tensors(fields);
    if (method.starts_with("modelopt")) return read_model_opt(fields);
    fields.refuse("quant_method", kAdvice);
  }
  if (is_folders_own && is_present(folder / kModelOptConfig))
    return read_model_opt(Fields::read(folder / kModelOptConfig));
  return std::nullopt;
}

}  // namespace qwick
