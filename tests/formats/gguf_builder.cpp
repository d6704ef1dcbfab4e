#include "formats/gguf_builder.h"

#include <cstring>
#include <functional>
#include <numeric>

#include "base/os/file.h"
#include "support/files.h"

namespace qwick::test {
namespace {

enum ValueType : std::uint32_t { kU32 = 4, kI32 = 5, kF32 = 6, kString = 8, kArray = 9 };

template <class T>
std::string raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

std::string counted(std::string_view text) { return raw<std::uint64_t>(text.size()).append(text); }

void pad(std::string& bytes) { bytes.resize((bytes.size() + 31) / 32 * 32); }

std::uint64_t product(const std::vector<std::uint64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{1}, std::multiplies());
}

}  // namespace

BlockSample::BlockSample(std::string_view type)
    : bytes(read_file(data_path(fmt::format("gguf_blocks/{}.bin", type)), 1 << 20)), values(3 * 512) {
  const size_t values_start = bytes.size() - values.size() * sizeof(float);
  std::memcpy(values.data(), &bytes[values_start], values.size() * sizeof(float));
  bytes.resize(values_start);
}

bool BlockSample::repeats_in(const std::vector<float>& weights) const {
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] != values[i % values.size()]) return false;
  }
  return weights.size() >= values.size();
}

GgufBuilder::GgufBuilder(std::uint64_t hidden) {
  set_string("general.architecture", "qwen2");
  set("qwen2.block_count", 1);
  set("qwen2.context_length", 2048);
  set("qwen2.embedding_length", hidden);
  set("qwen2.feed_forward_length", 32);
  set("qwen2.attention.head_count", 1);
  set("qwen2.attention.key_length", 32);
  set_float("qwen2.attention.layer_norm_rms_epsilon", 1e-6F);
  set_float("qwen2.rope.freq_base", 1e6F);
  set_string("tokenizer.ggml.model", "gpt2");
  set_string("tokenizer.ggml.pre", "qwen2");
  set_strings("tokenizer.ggml.tokens", {"a", "b", "ab", "<|im_end|>"});
  set_integers("tokenizer.ggml.token_type", {1, 1, 1, 3});
  set_strings("tokenizer.ggml.merges", {"a b"});
  set("tokenizer.ggml.eos_token_id", 3);

  for (const char* name : {"token_embd.weight", "output.weight"}) add_floats(name, {hidden, 4});
  for (const char* name : {"output_norm.weight", "blk.0.attn_norm.weight", "blk.0.ffn_norm.weight"}) {
    add_floats(name, {hidden});
  }
  for (const std::string part : {"attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"}) {
    add_floats("blk.0." + part + ".weight", {hidden, 32});
    if (part.starts_with("attn")) add_floats("blk.0." + part + ".bias", {32});
  }
  for (const char* name : {"blk.0.attn_output.weight", "blk.0.ffn_down.weight"}) add_floats(name, {32, hidden});
}

void GgufBuilder::set(const std::string& key, std::uint32_t value) { keys[key] = raw(kU32) + raw(value); }
void GgufBuilder::set_float(const std::string& key, float value) { keys[key] = raw(kF32) + raw(value); }
void GgufBuilder::set_string(const std::string& key, std::string_view value) {
  keys[key] = raw(kString) + counted(value);
}

void GgufBuilder::set_integers(const std::string& key, const std::vector<int>& values) {
  keys[key] = raw(kArray) + raw(kI32) + raw<std::uint64_t>(values.size());
  for (const int value : values) keys[key] += raw(value);
}

void GgufBuilder::set_strings(const std::string& key, const std::vector<std::string>& values) {
  keys[key] = raw(kArray) + raw(kString) + raw<std::uint64_t>(values.size());
  for (const std::string& value : values) keys[key] += counted(value);
}

void GgufBuilder::add_floats(const std::string& name, const std::vector<std::uint64_t>& dimensions) {
  tensors[name] = {.dimensions = dimensions, .data = std::string(product(dimensions) * sizeof(float), '\0')};
}

std::string GgufBuilder::bytes() const {
  std::string header = "GGUF" + raw(version) + raw<std::uint64_t>(tensors.size()) + raw<std::uint64_t>(keys.size());
  for (const auto& [key, value] : keys) header += counted(key) + value;
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    header += counted(name) + raw<std::uint32_t>(tensor.dimensions.size());
    for (const std::uint64_t size : tensor.dimensions) header += raw(size);
    header += raw(tensor.type) + raw(tensor.offset.value_or(data.size()));
    pad(data += tensor.data);
  }
  pad(header);
  return header + data;
}

GgufBuilder model_of_types(std::span<const TypedMatrix> matrices) {
  GgufBuilder model(512);
  for (const TypedMatrix& matrix : matrices) {
    const BlockSample sample(matrix.type);
    GgufBuilder::Tensor& tensor = model.tensors.at(matrix.gguf_name);
    tensor.type = matrix.type_number;
    tensor.data.resize(product(tensor.dimensions) * sample.bytes.size() / sample.values.size());
    for (size_t i = 0; i < tensor.data.size(); ++i) tensor.data[i] = sample.bytes[i % sample.bytes.size()];
  }
  return model;
}

}  // namespace qwick::test
