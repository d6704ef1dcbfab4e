#pragma once

#include <variant>

#include "models/residual_stream.h"
#include "models/weight_loader.h"

namespace qwick {

// The half of a layer that works on each token alone: x += op(norm(x)).
struct FeedForward {
  Norm post_attention_layernorm;
  std::variant<Mlp, Mixture> op;

  void forward(Residual residual) const;
};

FeedForward build_feed_forward(LayerConfig::FeedForward kind, const WeightLoader& layer);

}  // namespace qwick
