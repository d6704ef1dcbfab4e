#pragma once

#include <variant>
#include <vector>

#include "models/weight_loader.h"

namespace qwick {

// The half of a layer in which tokens exchange information: x += out_proj(op(projections(norm(x)))).
struct Mixer {
  Norm input_layernorm;
  std::vector<Projection> projections;
  std::variant<AttentionOp, DeltaNetOp> op;
  Matrix out_proj{};

  void forward(Backend& backend, Rows x) const;
  // For attention: only what later tokens need of these.
  void fill_cache(Backend& backend, Rows x) const;
};

MixerShapes mixer_shapes(const ModelConfig& config);

// Builds a model's mixers in layer order. Those of a kind share their activations.
class MixerBuilder {
 public:
  MixerBuilder(const ModelConfig& config, Backend& backend);

  Mixer build(LayerConfig::Mixer kind, const WeightLoader& layer);
  // The floats that one row of all those activations takes.
  size_t row_floats() const { return row_floats_; }

 private:
  Mixer attention(const WeightLoader& self_attn);
  Mixer delta_net(const WeightLoader& linear_attn);

  AttentionOp next_attention_;
  DeltaNetOp next_delta_net_;
  size_t row_floats_ = 0;
};

}  // namespace qwick
