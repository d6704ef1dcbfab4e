#include "models/decoder.h"

#include <algorithm>

#include "base/error.h"
#include "ops/draft_log.h"

namespace qwick {
namespace {

// A back end holds a feed-forward's inputs, hidden values and results, and a prepared copy of each.
size_t feed_forward_row_floats(const ModelConfig& config) {
  const MixtureConfig& mixture = config.mixture;
  const size_t visits = mixture.experts_per_token + 1;
  const size_t hidden = std::max<size_t>(
      config.mlp_width, mixture.experts_per_token * mixture.expert_width + mixture.shared_expert_width);
  return 2 * (hidden + (visits + 1) * config.hidden_size);
}

}  // namespace

Decoder::Decoder(const ModelFile& file, Backend& backend, int max_rows, Drafts drafts) : backend_(backend) {
  const ModelConfig& config = file.config();
  const bool with_mtp = drafts == Drafts::kAllowed && config.mtp;
  MixerShapes shapes = mixer_shapes(config);
  if (with_mtp) {
    ++shapes.attention.layers;
    shapes.carried_width = config.hidden_size;
  }
  backend.configure(shapes, max_rows);
  x_ = backend.add_rows(config.hidden_size);

  const WeightLoader model(file, backend);
  MixerBuilder mixers(config, backend);
  embed_tokens_ = model.matrix("embed_tokens");
  for (const LayerConfig& kinds : config.layers) {
    const WeightLoader layer = model.within("layers." + std::to_string(layers_.size()));
    layers_.push_back({mixers.build(kinds.mixer, layer), build_feed_forward(kinds.feed_forward, layer)});
  }
  norm_ = model.norm("norm");
  lm_head_.weight = config.tied_embeddings ? embed_tokens_ : model.matrix("lm_head");
  if (with_mtp) mtp_.emplace(model.within("mtp"), mixers, backend, MtpHead::Trunk{embed_tokens_, x_, norm_});

  const size_t own_floats = size_t{with_mtp ? 1U + MtpHead::kRows : 1U} * config.hidden_size;
  working_bytes_ = sizeof(float) * max_rows * (own_floats + mixers.row_floats() + feed_forward_row_floats(config));
  if (drafts == Drafts::kAllowed) working_bytes_ += DraftLog::bytes(shapes.recurrent_input_floats());
}

void Decoder::forward(const Batch& batch) const {
  backend_.begin(batch);
  if (batch.rows() == 0) return fold_drafts();
  backend_.embed(embed_tokens_, x_);
  for (size_t index = 0; index < layers_.size(); ++index) {
    layers_[index].mixer.forward(backend_, x_);
    layers_[index].feed_forward.forward(backend_, x_);
    backend_.add_deep_stack(static_cast<int>(index), x_);
  }
  backend_.head(x_, norm_, lm_head_);
  if (mtp_) mtp_->follow();
  backend_.finish();
}

void Decoder::fold_drafts() const {
  for (const Layer& layer : layers_) {
    if (const auto* delta_net = std::get_if<DeltaNetOp>(&layer.mixer.op)) backend_.delta_net(*delta_net);
  }
  if (mtp_) mtp_->fold_drafts();
  backend_.finish();
}

void Decoder::draft(const Batch& batch, int level) const {
  QWICK_ASSERT(mtp_.has_value());
  backend_.begin(batch);
  mtp_->draft(level, lm_head_);
  backend_.finish();
}

std::uint64_t bytes_per_token(const ModelFile& file) {
  const ModelConfig& config = file.config();
  std::uint64_t unread = config.tied_embeddings ? 0 : file.matrix("embed_tokens.weight").bytes();
  for (size_t layer = 0; layer < config.layers.size(); ++layer) {
    if (config.layers[layer].feed_forward != LayerConfig::FeedForward::kMixture) continue;
    for (const char* name : {"gate_proj", "up_proj", "down_proj"}) {
      const PackedMatrix one = file.matrix("layers." + std::to_string(layer) + ".mlp.experts.0." + name + ".weight");
      const size_t scale_bytes = one.column_scales != nullptr ? sizeof(float) * one.columns : 0;
      unread += (one.bytes() + scale_bytes) * (config.mixture.experts - config.mixture.experts_per_token);
    }
  }
  return file.weight_bytes() - unread;
}

}  // namespace qwick
