#include "models/mixers.h"

namespace qwick {

void Mixer::forward(Residual residual) const {
  auto& [backend, x] = residual;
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

void Mixer::fill_cache(Residual residual) const {
  auto& [backend, x] = residual;
  backend.norm_linear(x, input_layernorm, std::span(projections).subspan(1));  // all but the queries
  backend.append_to_cache(std::get<AttentionOp>(op));
}

MixerBuilder::MixerBuilder(const MixerShapes& shapes, Backend& backend) {
  const MixerShapes::Attention& attention = shapes.attention;
  const MixerShapes::DeltaNet& delta_net = shapes.delta_net;
  const auto rows = [&](int width) { return backend.add_rows(width); };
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

size_t MixerBuilder::row_floats(const MixerShapes& shapes) {
  const MixerShapes::Attention& attention = shapes.attention;
  const MixerShapes::DeltaNet& delta_net = shapes.delta_net;
  return attention.heads * attention.query_stride() + (2 * attention.kv_heads + attention.heads) * attention.head_dim +
         delta_net.input_floats() + 2 * delta_net.value_heads * delta_net.value_dim;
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
