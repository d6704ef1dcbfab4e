#include "models/feed_forward.h"

namespace qwick {
namespace {

Mlp build_mlp(const WeightLoader& mlp) {
  return {.gate = mlp.matrix("gate_proj"), .up = mlp.matrix("up_proj"), .down = mlp.matrix("down_proj")};
}

Mixture build_mixture(const WeightLoader& mlp) {
  const MixtureConfig& config = mlp.config().mixture;
  Mixture mixture = {
      .router = mlp.matrix("gate"), .experts_per_token = config.experts_per_token, .renormalize = config.renormalize};
  for (int expert = 0; expert < config.experts; ++expert) {
    mixture.experts.push_back(build_mlp(mlp.within("experts." + std::to_string(expert))));
  }
  if (config.shared_expert_width > 0) {
    mixture.shared = {.gate = mlp.matrix("shared_expert_gate"), .expert = build_mlp(mlp.within("shared_expert"))};
  }
  return mixture;
}

}  // namespace

void FeedForward::forward(Residual residual) const {
  auto& [backend, x] = residual;
  if (const auto* mlp = std::get_if<Mlp>(&op)) {
    backend.mlp(x, post_attention_layernorm, *mlp);
  } else {
    backend.mixture(x, post_attention_layernorm, std::get<Mixture>(op));
  }
}

FeedForward build_feed_forward(LayerConfig::FeedForward kind, const WeightLoader& layer) {
  const Norm norm = layer.norm("post_attention_layernorm");
  if (kind == LayerConfig::FeedForward::kMlp) return {norm, build_mlp(layer.within("mlp"))};
  return {norm, build_mixture(layer.within("mlp"))};
}

}  // namespace qwick
