#include <gtest/gtest.h>

#include "api/spread_check.h"
#include "backends/cuda/emulation/device.h"
#include "backends/cuda/kernels/product.h"
#include "backends/cuda/kernels/routing.h"
#include "base/error.h"
#include "qwick/plan.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/files.h"

// The whole library on an emulated GPU.
namespace qwick::test {
namespace {

using cuda::emulation::condition;

class Choice : public testing::Test {
 protected:
  void TearDown() override { condition = {}; }

  // What it was loaded on, and what was said about that.
  static std::string load(const ModelOptions& options) {
    testing::internal::CaptureStderr();
    const ModelInfo info = Model(options).info();
    return info.backend + " " + info.weights + " " + testing::internal::GetCapturedStderr();
  }

  const TemporaryFolder store;
  const ScopedVariable home{"QWICK_HOME", store.path()};
  const std::string tiny = data_path("checkpoints/qwen3");
};

TEST_F(Choice, AGpuThatPassesItsSelfTestIsUsedAndWithRoomGetsUnquantisedWeights) {
  EXPECT_EQ(load({.model = tiny}), "cuda bf16 ");
  condition.free_bytes = 1 << 30;
  EXPECT_EQ(load({.model = tiny, .backend = "cuda"}), "cuda q4 ");
}

TEST_F(Choice, AGpuThatComputesWronglyIsPassedOver) {
  condition.skips = [](const cuda::Launch& launch) { return launch.entry == cuda::combine_kernel().entry; };
  const std::string outcome = load({.model = tiny});
  EXPECT_TRUE(outcome.starts_with("cpu q4 ")) << outcome;
  EXPECT_NE(outcome.find("failed its self-test: mixture_floats is off by"), std::string::npos) << outcome;
}

TEST_F(Choice, TheSelfTestReachesTheBlocksThatARealPromptGetsOnALargeGpu) {
  condition.multiprocessors = 132;
  condition.skips = [](const cuda::Launch& launch) {
    return launch.entry == cuda::wide_product_kernel().entry && launch.threads == 8 * cuda::kWarpThreads;
  };
  const std::string outcome = load({.model = tiny});
  EXPECT_NE(outcome.find("with eight warps is off by"), std::string::npos) << outcome;
}

// The server answers this kind with 500, and its health check reads the statistics.
TEST_F(Choice, AFaultOfTheGpuIsNotTheRequestsAndShowsInTheStatistics) {
  Model model({.model = tiny, .backend = "cuda"});
  const auto chat = [&] { model.chat(std::vector<Message>{{"user", "Hello"}}, {.max_tokens = 2}); };
  chat();
  EXPECT_FALSE(model.statistics().device_lost);
  condition.has_faulted = true;
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_TRUE(fails_with(ErrorKind::kIo, "the GPU is lost", chat));
  EXPECT_TRUE(model.statistics().device_lost);
  EXPECT_THROW(Model({.model = tiny, .backend = "cuda"}), DeviceLost);
}

TEST_F(Choice, StepsAreChainedUnlessThatIsSwitchedOff) {
  const auto reply_and_waits = [&](const char* tuning) {
    const ScopedVariable variable("QWICK_CUDA_TUNING", tuning);
    Model model({.model = tiny, .backend = "cuda", .draft_depth = 0});
    model.complete("a", {.max_tokens = 3, .ignore_eos = true});
    const int before = cuda::emulation::counts.waits;
    const Reply reply = model.complete("b", {.temperature = 1, .seed = 1, .max_tokens = 12, .ignore_eos = true});
    return std::pair(reply.token_ids, cuda::emulation::counts.waits - before);
  };
  const auto [reply, waits] = reply_and_waits("chain=0");
  EXPECT_EQ(waits, 12);
  EXPECT_EQ(reply_and_waits(""), std::pair(reply, 2));
}

TEST_F(Choice, AnIntegratedGpuIsUsedHoweverLittleCudaCallsFree) {
  condition.is_integrated = true;
  condition.free_bytes = 100 << 20;
  EXPECT_EQ(load({.model = tiny, .backend = "cuda"}), "cuda q4 ");
}

TEST_F(Choice, AModelThatDoesNotFitGoesToTheCpu) {
  condition.free_bytes = 100 << 20;
  const std::string outcome = load({.model = tiny});
  EXPECT_TRUE(outcome.starts_with("cpu q4 ")) << outcome;
  EXPECT_NE(outcome.find("100.0 MiB is available (what is free on the emulated GPU)"), std::string::npos) << outcome;
}

TEST_F(Choice, TensorParallelismSplitsTheLayersAndSaysSo) {
  const ModelOptions two = {.model = tiny, .backend = "cuda", .gpu_count = 2};
  EXPECT_NE(load(two).find("2 devices were asked for, and the model runs on the one that there is"), std::string::npos);
  condition.further_cards = {condition.free_bytes};
  const std::string outcome = load(two);
  EXPECT_NE(outcome.find("splitting the layers, and not each tensor, over 2 GPUs"), std::string::npos) << outcome;
  EXPECT_NE(outcome.find("1 layer on emulated GPU, 1 layer on emulated GPU"), std::string::npos) << outcome;
  EXPECT_EQ(load({.model = tiny, .backend = "cuda"}), "cuda bf16 ") << "One card is enough.";
}

TEST_F(Choice, TwoCardsAnswerAsTheReferenceBackEndDoes) {
  condition.further_cards = {condition.free_bytes};
  ModelOptions options = kWithDraftsAndPictures;
  options.device = "1,0";
  for (const int cpu_expert_layers : {0, 2}) {
    options.cpu_expert_layers = cpu_expert_layers;
    Model model = load_tiny("qwen3_5_moe", options);
    EXPECT_TRUE(model.info().arrangement.starts_with("1 layer on emulated GPU, 1 layer on emulated GPU"));
    expect_the_references_answers(model, "qwen3_5_moe");
  }
}

TEST_F(Choice, AFurtherCardComesBeforeTheCpuAndBothOnlyWhenNeeded) {
  const auto devices_for = [](const char* config) {
    std::string names;
    for (const DevicePlan& device : plan_model({.model = data_path("configs") / config,
                                                .quantization = Quantization::kQ4,
                                                .backend = "cuda",
                                                .memory_bytes = 64ULL << 30})
                                        .devices) {
      names += device.backend + (device.expert_layers > 0 ? "'s experts " : " ");
    }
    return names;
  };
  condition.free_bytes = 5ULL << 30;
  EXPECT_EQ(devices_for("Qwen3.5-9B.json"), "cuda cpu ");
  EXPECT_EQ(devices_for("Qwen3.6-35B-A3B.json"), "cuda cpu's experts ");
  condition.further_cards = {8ULL << 30, 8ULL << 30};
  EXPECT_EQ(devices_for("Qwen3.5-9B.json"), "cuda cuda ");
}

TEST_F(Choice, ABadListOfCardsIsRefused) {
  for (const auto& [list, words] :
       {std::pair("0,1", "there is no device \"1\""), {"0,0", "names device 0 twice"}, {"0,", "has an empty name"}}) {
    const ModelOptions options = {.model = tiny, .backend = "cuda", .device = list};
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, words, [&] { plan_model(options); }));
  }
}

TEST_F(Choice, WhatTheGpuCannotRunIsRefusedWithTheReason) {
  const auto refuses = [&](const std::string& fields, ErrorKind kind, const char* words) {
    write_file(store / "bare/config.json",
               R"({"num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 1,
                   "num_key_value_heads": 1, "max_position_embeddings": 512, "rms_norm_eps": 1e-6, "rope_theta": 1e4, )" +
                   fields + "}");
    return fails_with(kind, words, [&] {
      const Model model({.model = store / "bare",
                         .quantization = Quantization::kBf16,
                         .backend = "cuda",
                         .allow_random_weights = true});
    });
  };
  EXPECT_TRUE(refuses(R"("model_type": "qwen3", "vocab_size": 300, "head_dim": 160)", ErrorKind::kUnsupported,
                      "head_dim is 160"));
  EXPECT_TRUE(refuses(R"("model_type": "qwen3_moe", "vocab_size": 300, "head_dim": 32, "num_experts": 513,
                         "num_experts_per_tok": 2, "moe_intermediate_size": 32)",
                      ErrorKind::kUnsupported, "2 of 513 experts"));
  condition.free_bytes = 620 << 20;
  EXPECT_TRUE(refuses(R"("model_type": "qwen3", "vocab_size": 200000, "head_dim": 32)", ErrorKind::kOutOfMemory,
                      "q8 weights take"));
}

}  // namespace
}  // namespace qwick::test
