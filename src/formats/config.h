#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace qwick {

struct YarnConfig {
  double factor = 1;
  int original_context = 0;
  double beta_fast = 32;
  double beta_slow = 1;
  double attention_factor = 1;  // on cos and sin; readers resolve the default, 1 + 0.1 ln(factor)
};

struct RopeConfig {
  double theta = 0;
  int dims = 0;                   // the leading part of a head that rotates; element i pairs with i + dims / 2
  std::array<int, 3> sections{};  // interleaved M-RoPE; all zero for a model with one position axis
  std::optional<YarnConfig> yarn;
};

struct AttentionConfig {
  int heads = 0;
  int kv_heads = 0;
  int head_dim = 0;  // a multiple of 32
  bool qkv_bias = false;
  bool qk_norm = false;
  bool output_gate = false;  // q_proj holds, head by head, the query and then its gate
  RopeConfig rope;
};

struct DeltaNetConfig {
  int key_heads = 0;
  int value_heads = 0;
  int key_dim = 0;    // a multiple of 32
  int value_dim = 0;  // a multiple of 32
  int conv_kernel = 0;
  // Value head h reads key head h % key_heads, as GGUF orders them, and not h / (value_heads / key_heads).
  bool value_heads_tiled = false;
};

struct MixtureConfig {
  int experts = 0;
  int experts_per_token = 0;
  int expert_width = 0;
  int shared_expert_width = 0;  // 0: no shared expert
  bool renormalize = true;
};

struct LayerConfig {
  enum class Mixer { kAttention, kDeltaNet };
  enum class FeedForward { kMlp, kMixture };
  Mixer mixer = Mixer::kAttention;
  FeedForward feed_forward = FeedForward::kMlp;
};

// Every supported architecture is a setting of this one decoder. Parts that no layer uses stay zero.
struct ModelConfig {
  std::string architecture;  // Hugging Face's model_type, for display; behaviour follows from the other fields
  int vocabulary_size = 0;   // rows of the embedding table, which may be more than the tokenizer has tokens
  int hidden_size = 0;
  int mlp_width = 0;
  int context = 0;  // YaRN included
  float norm_epsilon = 0;
  bool tied_embeddings = false;
  std::vector<LayerConfig> layers;
  AttentionConfig attention;
  DeltaNetConfig delta_net;
  MixtureConfig mixture;
};

}  // namespace qwick
