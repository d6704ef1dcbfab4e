#include "formats/hf/quantized.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/strings/strings.h"
#include "formats/hf/config.h"

namespace qwick {
namespace {

using Method = QuantizedScheme::Method;

constexpr const char* kAdvice = "qwick reads FP8, GPTQ and AWQ, so get one of those, the BF16 model or a GGUF";
constexpr int kWordBits = 32;

QuantizedScheme read_fp8(const Fields& fields) {
  if (fields.get_or<std::string>("fmt", "e4m3") != "e4m3") fields.refuse("fmt", "qwick reads only e4m3");
  const auto block = fields.get_or<std::vector<int>>("weight_block_size", {128, 128});
  if (block.size() != 2 || !std::ranges::all_of(block, [](int size) { return size > 0 && size <= kMaxWidth; })) {
    fields.reject("weight_block_size", "two sizes");
  }
  return {.method = Method::kFp8, .label = "fp8", .group_rows = block[0], .group_columns = block[1]};
}

QuantizedScheme read_gptq(const Fields& fields) {
  const int bits = fields.get<int>("bits");
  if (bits != 4 && bits != 8) fields.refuse("bits", "qwick reads GPTQ of 4 or 8");
  if (fields.get_or("desc_act", false))
    fields.refuse("desc_act", "qwick cannot read reordered columns, so get the BF16 model or a GGUF");
  const auto format = fields.get_or<std::string>("checkpoint_format", "gptq");
  if (format != "gptq" && format != "gptq_v2") fields.refuse("checkpoint_format", "qwick reads gptq and gptq_v2");
  // Symmetric GPTQ files disagree on the zero point that they store, and do not say which, so it is not read.
  return {.method = Method::kGptq,
          .label = "gptq",
          .bits = bits,
          .has_zeros = !fields.get_or("sym", true),
          .zero_shift = format == "gptq" ? 1 : 0};
}

QuantizedScheme read_awq(const Fields& fields) {
  if (fields.get<int>("bits") != 4) fields.refuse("bits", "qwick reads AWQ of 4");
  if (to_lower_case(fields.get_or<std::string>("version", "gemm")) != "gemm")
    fields.refuse("version", "qwick reads only gemm");
  return {.method = Method::kAwq, .label = "awq", .bits = 4, .has_zeros = true};
}

// E4M3 has no infinities, and one NaN of each sign.
const std::array<float, 256>& fp8_values() {
  static const std::array<float, 256> values = [] {
    std::array<float, 256> table{};
    for (int byte = 0; byte < 128; ++byte) {
      const int exponent = byte >> 3, fraction = byte & 7;
      table[byte] =
          exponent == 0 ? std::ldexp(static_cast<float>(fraction), -9) : std::ldexp(8.0F + fraction, exponent - 10);
      if (byte == 127) table[byte] = std::numeric_limits<float>::quiet_NaN();
      table[byte + 128] = -table[byte];
    }
    return table;
  }();
  return values;
}

std::uint64_t groups_in(std::uint64_t size, std::uint64_t group) { return (size + group - 1) / group; }

RowSource take_fp8(TensorDirectory& directory, const QuantizedScheme& scheme, const std::string& module,
                   const TensorSpec& spec) {
  const std::uint64_t rows = spec.rows, columns = spec.columns, group_rows = scheme.group_rows,
                      group_columns = scheme.group_columns;
  const std::uint64_t groups = groups_in(columns, group_columns);
  const auto weight = directory.take_part(module + ".weight", "F8_E4M3", {rows, columns});
  const auto scale = directory.take_part(module + ".weight_scale_inv", "", {groups_in(rows, group_rows), groups});
  return with_float_rows({.rows = spec.rows, .columns = spec.columns, .parts = {weight, scale}}, Format::kLinear8,
                         [=]() -> FloatRowReader {
                           return [=, scales = scale->read_floats(), &table = fp8_values()](int row) {
                             const std::vector<std::uint8_t> bytes = weight->read_bytes(row * columns, columns);
                             std::vector<float> values(columns);
                             for (size_t first = 0; first < columns; first += group_columns) {
                               const float factor = scales[row / group_rows * groups + first / group_columns];
                               for (size_t i = first; i < std::min(columns, first + group_columns); ++i)
                                 values[i] = table[bytes[i]] * factor;
                             }
                             return values;
                           };
                         });
}

// Codes of 4 or 8 bits, counted from the low end of each word.
int code_at(const std::vector<std::uint8_t>& words, int bits, std::uint64_t index) {
  return bits == 8 ? words[index] : words[index / 2] >> index % 2 * 4 & 15;
}

// The column order is checked in the tensor itself, since not every config declares desc_act.
void require_columns_in_order(const StoredTensor& group_of_column) {
  std::vector<std::int32_t> groups(group_of_column.bytes() / sizeof(std::int32_t));
  group_of_column.file->read(group_of_column.offset, std::as_writable_bytes(std::span(groups)));
  if (!std::ranges::is_sorted(groups))
    group_of_column.fail_because(ErrorKind::kUnsupported, "reorders the columns (desc_act), which qwick cannot run");
}

// GPTQ and AWQ both store weights as [input][output]. GPTQ fills a word along the inputs, and AWQ along the outputs.
RowSource take_integers(TensorDirectory& directory, const QuantizedScheme& scheme, const std::string& module,
                        const TensorSpec& spec) {
  const bool is_awq = scheme.method == Method::kAwq;
  const std::uint64_t rows = spec.rows, columns = spec.columns, per_word = kWordBits / scheme.bits;
  const Grouping grouping = {scheme.bits, scheme.group_columns > 0 ? scheme.group_columns : spec.columns,
                             scheme.has_zeros};
  const std::uint64_t groups = groups_in(columns, grouping.columns), row_words = groups_in(rows, per_word);
  const auto weight = directory.take_part(
      module + ".qweight", "I32", is_awq ? std::vector{columns, row_words} : std::vector{columns / per_word, rows});
  const auto scale = directory.take_part(module + ".scales", "", {groups, rows});
  RowSource source = {.rows = spec.rows, .columns = spec.columns, .parts = {weight, scale}};
  const auto zero = scheme.has_zeros ? directory.take_part(module + ".qzeros", "I32", {groups, row_words}) : nullptr;
  if (zero) source.parts.push_back(zero);
  const auto order =
      directory.contains(module + ".g_idx") ? directory.take_part(module + ".g_idx", "I32", {columns}) : nullptr;

  return with_grouped_rows(std::move(source), grouping, [=, zero_shift = scheme.zero_shift]() -> GroupedRowReader {
    if (order) require_columns_in_order(*order);
    return [=, codes = weight->read_whole(), scales = scale->read_floats(),
            zeros = zero ? zero->read_whole() : std::vector<std::uint8_t>()](int row) {
      // An AWQ word has its four even outputs first.
      const std::uint64_t place = is_awq ? row / 8 * 8 + row % 2 * 4 + row % 8 / 2 : row, stride = row_words * per_word;
      const int bits = grouping.bits;
      GroupedRow result = {.codes = std::vector<std::uint8_t>(columns)};
      for (size_t first = 0; first < columns; first += per_word) {
        for (size_t i = 0; i < per_word; ++i) {
          result.codes[first + i] =
              code_at(codes, bits, is_awq ? (first + i) * stride + place : first * rows + row * per_word + i);
        }
      }
      for (size_t group = 0; group < groups; ++group) {
        result.scales.push_back(scales[group * rows + row]);
        if (!zero) continue;
        const int zero_code = (code_at(zeros, bits, group * stride + place) + zero_shift) % (1 << bits);
        result.offsets.push_back(result.scales.back() * ((1 << (bits - 1)) - zero_code));
      }
      return result;
    };
  });
}

}  // namespace

std::optional<QuantizedScheme> read_quantized_scheme(const Fields& top) {
  for (const Fields& place : {top, text_fields(top)}) {
    if (place.has("quantization")) place.refuse("quantization", kAdvice);  // MLX's
    if (!place.has("quantization_config")) continue;
    const Fields fields = place.object("quantization_config");
    const auto method = fields.get_or<std::string>("quant_method", "");
    if (method == "fp8") return read_fp8(fields);
    if (method != "gptq" && method != "awq") fields.refuse("quant_method", kAdvice);
    QuantizedScheme scheme = method == "gptq" ? read_gptq(fields) : read_awq(fields);
    scheme.group_columns = std::max(0, fields.get_in_range("group_size", -1, kMaxWidth));
    return scheme;
  }
  return std::nullopt;
}

std::optional<RowSource> take_quantized(TensorDirectory& directory, const QuantizedScheme& scheme,
                                        const std::string& module, const TensorSpec& spec) {
  const bool is_fp8 = scheme.method == Method::kFp8;
  if (!directory.contains(module + (is_fp8 ? ".weight_scale_inv" : ".qweight"))) return std::nullopt;
  return is_fp8 ? take_fp8(directory, scheme, module, spec) : take_integers(directory, scheme, module, spec);
}

// AutoGPTQ gives every matrix a bias, of zeros where the model has none.
bool is_quantizer_leftover(const TensorDirectory& directory, const std::string& name) {
  if (!directory.contains(name.substr(0, name.rfind('.')) + ".qweight")) return false;
  if (name.ends_with(".qzeros")) return true;
  const StoredTensor& tensor = directory.at(name);
  return name.ends_with(".bias") && tensor.holds_floats() && is_all_zeros(tensor.read_floats());
}

}  // namespace qwick
