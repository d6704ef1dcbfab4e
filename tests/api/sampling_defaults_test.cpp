#include "api/sampling_defaults.h"

#include <gtest/gtest.h>

#include <tuple>

namespace qwick {
namespace {

// Temperature, top-p, top-k and presence penalty.
auto recommended(std::string_view architecture, ThinkingMode mode, const SamplingHints& from_files = {}) {
  const SamplingSettings settings = recommended_sampling(architecture, from_files, mode);
  return std::tuple(settings.temperature, settings.top_p, settings.top_k, settings.presence_penalty);
}

TEST(SamplingDefaults, FollowTheCardForTheMode) {
  EXPECT_EQ(recommended("qwen3_5", {.on = false, .on_by_default = false}), std::tuple(1.0F, 1.0F, 20, 2.0F));
  EXPECT_EQ(recommended("qwen3_5", {.on = true, .on_by_default = false}), std::tuple(1.0F, 0.95F, 20, 1.5F));
  EXPECT_EQ(recommended("qwen3_5_moe", {.on = false, .on_by_default = true}), std::tuple(0.7F, 0.8F, 20, 1.5F));
  EXPECT_EQ(recommended("qwen3_moe", {.on = true, .on_by_default = true}), std::tuple(0.6F, 0.95F, 20, 0.0F));
  EXPECT_EQ(recommended("qwen3_vl", {}), std::tuple(0.7F, 0.8F, 20, 1.5F));
  EXPECT_EQ(recommended("llama", {}), std::tuple(0.2F, 0.9F, 0, 0.0F));
}

TEST(SamplingDefaults, AModelsFilesWinInItsDefaultModeOnly) {
  const SamplingHints hints = {.temperature = 0.4F};
  EXPECT_EQ(recommended("qwen3", {.on = true, .on_by_default = true}, hints), std::tuple(0.4F, 0.95F, 20, 0.0F));
  EXPECT_EQ(recommended("qwen3", {.on = false, .on_by_default = true}, hints), std::tuple(0.7F, 0.8F, 20, 0.0F));
}

}  // namespace
}  // namespace qwick
