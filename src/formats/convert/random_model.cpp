#include "formats/convert/random_model.h"

#include <algorithm>
#include <map>
#include <random>

#include "base/error.h"
#include "base/machine/machine.h"
#include "formats/model_file/plan.h"
#include "formats/reading/source.h"
#include "quant/quantize.h"

namespace qwick {
namespace {

// Supplies random blocks from one very long tile. Pairs of blocks stand alone in the formats that we convert to, so any
// run of them makes a tile too.
class BlockSupply {
 public:
  BlockSupply(Format format, float deviation) : format_(format), tile_(tile_bytes(format, kColumns)) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, deviation);
    std::vector<float> values(kColumns);
    for (int row = 0; row < kTileRows; ++row) {
      std::ranges::generate(values, [&] { return normal(random); });
      quantize_row(format, values, {}, row, tile_.data());
    }
  }

  void fill(const PlannedTensor& tensor, std::mt19937& random, std::byte* tiles) const {
    const size_t bytes = tile_bytes(format_, tensor.spec.columns);
    const int starts = (kColumns - tensor.spec.columns) / kPairColumns;
    for (int tile = 0; tile < tile_count(tensor.spec.rows); ++tile) {
      std::copy_n(&tile_[random() % starts * tile_bytes(format_, kPairColumns)], bytes, tiles + tile * bytes);
    }
  }

 private:
  static constexpr int kColumns = 2 * kMaxWidth;

  Format format_;
  std::vector<std::byte> tile_;
};

// Stands in for a table on the disk, and so takes no time to fetch.
class RandomTable final : public NgramTable {
 public:
  explicit RandomTable(const NgramConfig& config) : row_width_(config.row_width), values_(kRows + row_width_) {
    std::mt19937_64 random(1);
    std::ranges::generate(values_, [&] { return std::normal_distribution<float>()(random); });
    std::generate_n(std::back_inserter(hash_.multipliers), config.size, random);
    hash_.sizes.assign(config.heads(), kRows);
    hash_.offsets.assign(config.heads(), 0);
  }

  const NgramHash& hash() const override { return hash_; }
  void prefetch(std::span<const std::uint64_t> /*rows*/) const override {}
  void read(std::span<const std::uint64_t> rows, std::span<float> out) const override {
    for (size_t i = 0; i < rows.size(); ++i) std::copy_n(&values_[rows[i]], row_width_, &out[i * row_width_]);
  }

 private:
  static constexpr size_t kRows = 65537;  // They overlap, each one value after the last.
  size_t row_width_;
  std::vector<float> values_;
  NgramHash hash_;
};

float vector_value(TensorRole role) {
  if (role == TensorRole::kShares) return 0;
  return role == TensorRole::kDecay         ? -0.1F
         : role == TensorRole::kConvolution ? 0.5F
         : role == TensorRole::kPlain       ? 0.1F
                                            : 1;
}

Vocabulary byte_vocabulary(int most_tokens) {
  Vocabulary vocabulary;
  for (int byte = 0; byte < std::min(256, most_tokens); ++byte)
    vocabulary.tokens.emplace_back(1, static_cast<char>(byte));
  vocabulary.kinds.resize(vocabulary.tokens.size());
  return vocabulary;
}

}  // namespace

ModelFile make_random_model(ModelConfig config, Quantization quantization, ThreadPool& pool, FormatSet formats) {
  config.mtp = can_have_mtp(config);
  std::vector<PlannedTensor> tensors = plan_tensors(
      config, quantization, [](const TensorSpec& /*spec*/, size_t /*index*/) { return Format::kBf16; }, formats);
  const std::string label = weights_label({.kind = ModelSource::Kind::kSafetensors, .formats = formats}, quantization);
  const FilePlan plan = plan_model_file({config, {}, label}, byte_vocabulary(config.vocabulary_size), tensors);
  if (const Allowance<std::uint64_t> memory = available_memory(); plan.weights_end > memory.value) {
    fail(ErrorKind::kOutOfMemory, "not enough memory: random {} weights need {}, and {} is available ({})", label,
         format_bytes(plan.weights_end), format_bytes(memory.value), memory.reason);
  }

  // Large embeddings keep tokens apart through all layers, so that they spread over a mixture's experts.
  const auto kind_of = [](const PlannedTensor& tensor) {
    return std::pair(tensor.format, tensor.spec.role == TensorRole::kTokenTable ? 1.0F : 0.02F);
  };
  std::map<std::pair<Format, float>, BlockSupply> supplies;
  for (const PlannedTensor& tensor : tensors) {
    if (tensor.spec.is_matrix()) supplies.try_emplace(kind_of(tensor), tensor.format, kind_of(tensor).second);
  }

  Mapping memory = Mapping::in_huge_pages(plan.weights_end);
  std::ranges::copy(std::as_bytes(std::span(plan.head)), memory.data());
  const auto floats_at = [&](std::uint64_t offset) { return reinterpret_cast<float*>(memory.data() + offset); };
  pool.for_each(static_cast<int>(tensors.size()), [&](int index, int /*thread*/) {
    const PlannedTensor& tensor = tensors[index];
    if (!tensor.spec.is_matrix()) {
      std::fill_n(floats_at(tensor.offset), tensor.spec.size(), vector_value(tensor.spec.role));
      return;
    }
    std::mt19937 random(index);
    supplies.at(kind_of(tensor)).fill(tensor, random, memory.data() + tensor.offset);
    if (!tensor.has_column_scales || tensor.shares_column_scales) return;
    // They differ from column to column, so that a kernel which misplaces them gives other results.
    std::generate_n(floats_at(tensor.column_scales_offset), tensor.spec.columns,
                    [&] { return 0.75F + static_cast<float>(random() % 256) / 512; });
  });
  return {std::move(memory), "the random model",
          config.ngrams ? std::make_unique<RandomTable>(*config.ngrams) : nullptr};
}

}  // namespace qwick
