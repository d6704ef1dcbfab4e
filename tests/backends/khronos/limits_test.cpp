#include <gtest/gtest.h>

#include <numeric>

#include "backends/gpu/open_gpu.h"
#include "backends/khronos/open.h"
#include "backends/khronos/tested_device.h"
#include "formats/convert/random_model.h"
#include "formats/hf/config.h"
#include "models/logit_errors.h"
#include "ops/reference_backend.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

using khronos::DeviceFacts;

// The tested device under lower limits, which it holds the back end to.
class SmallDevice final : public khronos::Device {
 public:
  using Device::Device;

  std::uint64_t free_bytes() const override { return whole_->free_bytes(); }
  khronos::Buffer allocate(size_t bytes) override {
    EXPECT_LE(bytes, facts().buffer_bytes);
    return whole_->allocate(bytes);
  }
  void release(khronos::Buffer buffer) noexcept override { whole_->release(buffer); }
  void execute(const khronos::Submission& submission) override {
    for (const khronos::Command& command : submission.commands)
      EXPECT_LE(std::ranges::max(command.grid), facts().grid_side);
    whole_->run(submission);
  }

 private:
  khronos::Pipeline compile(const khronos::Program& program) override {
    EXPECT_LE(program.variant.tokens, 4) << "more take over 16 KiB of shared memory";
    return whole_->pipeline(program);
  }

  std::shared_ptr<khronos::Device> whole_ = tested_device();
};

std::unique_ptr<Backend> open_with(const std::function<void(DeviceFacts&)>& lower) {
  DeviceFacts facts = tested_device()->facts();
  facts.shared_bytes = 16 << 10;
  lower(facts);
  return khronos::open_backend(
      {facts, [](const DeviceFacts& limits, const auto&) { return std::make_shared<SmallDevice>(limits); }}, {});
}

// Its head takes 520 kB, and its experts' matrices 295 kB of each kind.
const ModelFile& model_of_many_rows() {
  static const ModelFile file = [] {
    ThreadPool pool(1);
    constexpr std::string_view kConfig = R"({"model_type": "qwen3_moe", "vocab_size": 10000, "num_hidden_layers": 1,
        "hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 32,
        "num_experts": 128, "num_experts_per_tok": 2, "moe_intermediate_size": 64, "max_position_embeddings": 512,
        "rms_norm_eps": 1e-6, "rope_theta": 1e4})";
    return make_random_model(parse_hf_config(Fields::parse(kConfig, "the config")), Quantization::kQ4, pool);
  }();
  return file;
}

std::vector<float> logits_on(const std::unique_ptr<Backend>& backend, int rows) {
  const Decoder decoder(model_of_many_rows(), *backend, 80);
  const std::vector<PageId> pages = {2, 0, 1};
  backend->allocate_cache(3, 0);
  std::vector<Token> tokens(rows);
  std::iota(tokens.begin(), tokens.end(), 9000);
  std::vector<float> logits(size_t{10000} * rows);
  Batch batch;
  batch.add_text(tokens, 0, pages, kNoSlot);
  for (int row = 0; row < rows; ++row) {
    batch.outputs.push_back({.row = row, .logits = std::span(logits).subspan(size_t{10000} * row, 10000)});
  }
  decoder.forward(batch);
  return logits;
}

TEST(Limits, WhatIsTooLargeForABufferOrAGridIsCutIntoPieces) {
  for (const int rows : {1, 70}) {
    const std::vector<float> expected = logits_on(make_reference_backend(), rows);
    const auto error_with = [&](const auto& lower) {
      return relative_errors(logits_on(open_with(lower), rows), expected, 10000).worst_token;
    };
    EXPECT_LT(error_with([](DeviceFacts& facts) { facts.buffer_bytes = 256 << 10; }), 0x1p-9) << rows;
    EXPECT_LT(error_with([](DeviceFacts& facts) { facts.grid_side = 200; }), 0x1p-9) << rows;
  }
}

TEST(Limits, WhatCannotBeCutIsRefusedWithBothNumbers) {
  const auto refuses = [](ErrorKind kind, const char* words, const auto& lower) {
    return fails_with(kind, words, [&] { logits_on(open_with(lower), 70); });
  };
  EXPECT_TRUE(refuses(ErrorKind::kOutOfMemory, "has buffers of up to 64.0 KiB, and one of 108.0 KiB is needed",
                      [](DeviceFacts& facts) { facts.buffer_bytes = 64 << 10; }));
  EXPECT_TRUE(refuses(ErrorKind::kUnsupported, "runs up to 64 work groups in a row, and the norm kernel needs 70",
                      [](DeviceFacts& facts) { facts.grid_side = 64; }));
  EXPECT_TRUE(refuses(ErrorKind::kUnsupported, "allows work groups of 64 threads",
                      [](DeviceFacts& facts) { facts.group_threads = 64; }));
}

TEST(Limits, TheMemoryPlanLearnsWhatTheBuffersHold) {
  const std::unique_ptr<Backend> backend = open_with([](DeviceFacts& facts) { facts.buffer_bytes = 1 << 20; });
  const MixerShapes shapes = {
      .attention = {.layers = 3, .heads = 4, .kv_heads = 2, .head_dim = 64},
      .delta_net = {.layers = 2, .key_heads = 2, .value_heads = 2, .key_dim = 64, .value_dim = 64}};
  const Footprint device = backend->footprint(shapes, 1);
  backend->configure(shapes, 1);
  backend->allocate_cache(device.most_pages, device.most_slots);
  for (const int more : {0, 1}) {
    EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "buffers of up to",
                           [&] { backend->allocate_cache(device.most_pages + more, device.most_slots + 1 - more); }));
  }
}

}  // namespace
}  // namespace qwick::test
