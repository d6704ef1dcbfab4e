#include "api/pipeline.h"

#include <gtest/gtest.h>

#include "api/devices/registry.h"
#include "api/load/assemble.h"
#include "models/tiny_model.h"
#include "support/token_memory.h"

namespace qwick::test {
namespace {

Tokens continuation(Pipeline& pipeline, const Tokens& prompt, int count) {
  const GenerateOptions options = {.temperature = 0, .max_tokens = count, .ignore_eos = true};
  const std::shared_ptr<TokenStream> stream =
      pipeline.engine().submit(pipeline.plan_completion(prompt, {}, options).request);
  Tokens reply;
  while (std::ssize(reply) < count) reply.push_back(stream->next(std::chrono::hours(1))->token);
  return reply;
}

class HashingRunner final : public Runner {
 public:
  void forward(const Batch& batch) override { memory_.forward(batch); }
  CacheMemory& memory() override { return memory_; }

 private:
  TokenMemory memory_;
};

TEST(Pipelines, ServeARunnerThatIsNotOurDecoder) {
  const ModelFile& file = tiny_model("qwen3", Quantization::kQ4);
  LoadedModel model = {.info = {.context = 256, .vocabulary_size = 1009},
                       .config = file.config(),
                       .vocabulary = file.read_vocabulary(),
                       .runner = std::make_unique<HashingRunner>(),
                       .step_rows = 16};
  model.cache = std::make_unique<PrefixCache>(model.runner->memory(), CacheLimits{.pages = 16, .slots = 4});
  Pipeline pipeline(std::move(model), {});
  Tokens text(40, 7);
  for (const Token token : continuation(pipeline, text, 10)) {
    EXPECT_EQ(token, TokenMemory::next_token(text));
    text.push_back(token);
  }
}

// The second request continues the first, so that snapshots and pages are shared across the devices.
std::pair<Tokens, Statistics> converse_on(int devices, const std::filesystem::path& cache_folder) {
  const ModelOptions options = {.model = utf8_of(data_path("checkpoints/qwen3_5_moe")),
                                .cache_bytes = 1 << 22,
                                .cache_folder = utf8_of(cache_folder / "cache"),
                                .draft_depth = 3,
                                .store = {.folder = utf8_of(cache_folder)}};
  const ThreadChoice threads = choose_threads(1);
  std::vector<std::unique_ptr<Backend>> backends;
  std::vector<DeviceOffer> offers;
  for (int i = 0; i < devices; ++i) {
    const Backend& backend = *backends.emplace_back(cpu_device(threads).open());
    offers.push_back({backend.capabilities(), {1 << 30, ""}, [&backend](const MixerShapes& shapes, int rows) {
                        return backend.footprint(shapes, rows);
                      }});
  }
  LocatedModel located = locate_model({.options = options, .device = offers[0]});
  const LoadPlan plan = plan_load({located.file.config(), located.file.sizes()}, offers, options, 1 << 30);
  EXPECT_EQ(plan.placement.layers.back(), devices - 1);
  Pipeline pipeline(assemble(std::move(located), std::move(backends), plan, options, threads), options);
  Tokens text(50, 9);
  for (int turn = 0; turn < 2; ++turn) text = text + continuation(pipeline, text, 20) + Tokens{3, 4};
  return {text, pipeline.engine().statistics()};
}

TEST(Pipelines, GiveTheSameReplyWithDraftsAndACacheOverTwoDevices) {
  const TemporaryFolder first, second;
  const auto [whole, on_one] = converse_on(1, first.path());
  const auto [split, on_two] = converse_on(2, second.path());
  EXPECT_EQ(split, whole);
  EXPECT_GT(on_two.drafts.made, 0);
  EXPECT_GT(on_two.cached_tokens, 50);
  const auto [restored, after_restart] = converse_on(2, second.path());
  EXPECT_EQ(restored, whole);
  EXPECT_GT(after_restart.cached_tokens, on_two.cached_tokens);
}

}  // namespace
}  // namespace qwick::test
