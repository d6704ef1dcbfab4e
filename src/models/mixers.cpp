#include "models/mixers.h"

#include <algorithm>

#include "models/rotary.h"

namespace qwick {

void Mixer::forward(Backend& backend, Rows x) const {
  backend.norm_linear(x, input_layernorm, projections);
  if (const auto* attention = std::get_if<AttentionOp>(&op)) {
    backend.attention(*attention);
    backend.linear_residual(attention->out, out_proj, x);
  } else {
    const auto& delta_net = std::get<DeltaNetOp>(op);
    backend.delta_net(delta_net);
    backend.linear_residual(delta_net.out, out_proj, x);
  }
}

void Mixer::fill_cache(Backend& backend, Rows x) const {
  backend.norm_linear(x, input_layernorm, std::span(projections).subspan(1));  // all but the queries
  backend.append_to_cache(std::get<AttentionOp>(op));
}

MixerShapes mixer_shapes(const ModelConfig& config) {
  const auto layers_of = [&](LayerConfig::Mixer kind) {
    return static_cast<int>(std::ranges::count(config.layers, kind, &LayerConfig::mixer));
  };
  const AttentionConfig& attention = config.attention;
  const DeltaNetConfig& delta_net = config.delta_net;
  return {.attention = {.layers = layers_of(LayerConfig::Mixer::kAttention),
                        .heads = attention.heads,
                        .kv_heads = attention.kv_heads,
                        .head_dim = attention.head_dim,
                        .output_gate = attention.output_gate,
                        .rotary = make_rotary(attention.rope)},
          .delta_net = {.layers = layers_of(LayerConfig::Mixer::kDeltaNet),
                        .key_heads = delta_net.key_heads,
                        .value_heads = delta_net.value_heads,
                        .key_dim = delta_net.key_dim,
                        .value_dim = delta_net.value_dim,
                        .conv_kernel = delta_net.conv_kernel,
                        .value_heads_tiled = delta_net.value_heads_tiled}};
}

MixerBuilder::MixerBuilder(const ModelConfig& config, Backend& backend) {
  const MixerShapes shapes = mixer_shapes(config);
  const MixerShapes::Attention& attention = shapes.attention;
  const MixerShapes::DeltaNet& delta_net = shapes.delta_net;
  const auto rows = [&](int width) {
    row_floats_ += width;
    return backend.add_rows(width);
  };
  next_attention_ = {.q = rows(attention.heads * attention.query_stride()),
                     .k = rows(attention.kv_heads * attention.head_dim),
                     .v = rows(attention.kv_heads * attention.head_dim),
                     .out = rows(attention.heads * attention.head_dim)};
  next_delta_net_ = {.qkv = rows(delta_net.channels()),
                     .z = rows(delta_net.value_heads * delta_net.value_dim),
                     .a = rows(delta_net.value_heads),
                     .b = rows(delta_net.value_heads),
                     .out = rows(delta_net.value_heads * delta_net.value_dim)};
}

Mixer MixerBuilder::build(LayerConfig::Mixer kind, const WeightLoader& layer) {
  Mixer mixer = kind == LayerConfig::Mixer::kAttention ? attention(layer.within("self_attn"))
                                                       : delta_net(layer.within("linear_attn"));
  mixer.input_layernorm = layer.norm("input_layernorm");
  return mixer;
}

Mixer MixerBuilder::attention(const WeightLoader& self_attn) {
  const AttentionConfig& config = self_attn.config().attention;
  AttentionOp op = next_attention_;
  ++next_attention_.layer;
  if (config.qk_norm) {
    op.q_norm = self_attn.norm("q_norm");
    op.k_norm = self_attn.norm("k_norm");
  }
  const auto projection = [&](const std::string& name, Rows out) {
    Projection result = {.weight = self_attn.matrix(name), .out = out};
    if (config.qkv_bias) result.bias = self_attn.vector(name + ".bias");
    return result;
  };
  return {.projections = {projection("q_proj", op.q), projection("k_proj", op.k), projection("v_proj", op.v)},
          .op = op,
          .out_proj = self_attn.matrix("o_proj")};
}

Mixer MixerBuilder::delta_net(const WeightLoader& linear_attn) {
  DeltaNetOp op = next_delta_net_;
  ++next_delta_net_.layer;
  op.conv = linear_attn.vector("conv1d.weight");
  op.decay_rate = linear_attn.vector("A");
  op.dt_bias = linear_attn.vector("dt_bias");
  op.norm = linear_attn.norm("norm");
  return {.projections = {{.weight = linear_attn.matrix("in_proj_qkv"), .out = op.qkv},
                          {.weight = linear_attn.matrix("in_proj_z"), .out = op.z},
                          {.weight = linear_attn.matrix("in_proj_a"), .out = op.a},
                          {.weight = linear_attn.matrix("in_proj_b"), .out = op.b}},
          .op = op,
          .out_proj = linear_attn.matrix("out_proj")};
}

}  // namespace qwick
