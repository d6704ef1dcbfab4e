#include <gtest/gtest.h>

#include <numeric>

#include "backends/gpu/open_gpu.h"
#include "formats/convert/random_model.h"
#include "models/logit_errors.h"
#include "models/mtp_reader.h"
#include "models/tiny_model.h"
#include "ops/conformance/conformance.h"
#include "ops/reference_backend.h"
#include "support/primitives_only.h"

namespace qwick::test {
namespace {

constexpr size_t kVocabulary = 300;

class GpuLogits : public testing::TestWithParam<std::string> {
 protected:
  const Expected expected{GetParam()};
  const std::unique_ptr<Backend> backend = open_gpu();
};

TEST_P(GpuLogits, MatchTransformersWholeAndInChunks) {
  const ModelFile& file = gpu_model(GetParam(), Quantization::kBf16);
  Feeder feeder(file, *backend);
  for (const std::vector<size_t>& chunks : {kWhole, kChunks}) {
    EXPECT_LT(relative_errors(feeder.run(expected.tokens, chunks), expected).bounded_for(file), gpu_limit(file))
        << chunks[0];
  }
}

// A product rounds to a half four times here and once for BF16 weights, which doubles the error: the weight, and its
// column's scale before and after it is applied, are rounded as well as the input.
TEST_P(GpuLogits, OfFourBitsMatchTheReferenceBackEndsOfThatFile) {
  const ModelFile& file = gpu_model(GetParam(), Quantization::kQ4);
  const std::vector<float> wanted = Feeder(file, *make_reference_backend()).run(expected.tokens, kWhole);
  const std::vector<float> actual = Feeder(file, *backend).run(expected.tokens, kChunks);
  EXPECT_LT(relative_errors(actual, wanted, file.config().vocabulary_size).bounded_for(file),
            32 * gpu_capabilities().rounding);
}

INSTANTIATE_TEST_SUITE_P(Every, GpuLogits, testing::ValuesIn(kCheckpoints),
                         [](const auto& test) { return test.param; });

// For a GPU these are stored with eight bits, or with offsets.
TEST(GpuQuantized, ModelsThatOthersQuantisedMatchTheReferenceBackEnd) {
  const std::vector<Token> tokens = {5, 9, 2, 7, 7, 1};
  for (const std::string name : {"compressed-mxfp4", "compressed-w4a16-asymmetric", "modelopt-nvfp4"}) {
    const ModelFile& file = gpu_model("../saved/" + name, Quantization::kAsStored);
    const auto run = [&](Backend& backend) { return Feeder(file, backend).run(tokens, {1, 5}); };
    EXPECT_LT(
        relative_errors(run(*open_gpu()), run(*make_reference_backend()), file.config().vocabulary_size).worst_token,
        32 * gpu_capabilities().rounding)
        << name;
  }
}

// An embedder has no head, and its eight bits are rotated. A model with a head gives its hidden states on the way.
TEST(GpuEmbeddings, MatchTheReferenceBackEnd) {
  for (const Task task : {Task::kEmbed, Task::kGenerate}) {
    ModelConfig config = gpu_model("qwen3", Quantization::kBf16).config();
    config.task = task;
    config.tied_embeddings = false;
    config.hidden_size = config.mlp_width = 64;
    ThreadPool pool(1);
    const ModelFile file = make_random_model(config, Quantization::kQ8, pool, gpu_capabilities().formats());
    const auto run = [&](Backend& backend) {
      Feeder feeder(file, backend);
      std::vector<Token> tokens(66);
      std::iota(tokens.begin(), tokens.end(), 0);
      std::vector<float> states(size_t{2} * config.hidden_size);
      feeder.add(0, std::span(tokens).first(3));
      feeder.add(1, tokens);
      feeder.batch().outputs = {{.row = 2, .hidden = std::span(states).first(config.hidden_size)},
                                {.row = 68, .hidden = std::span(states).last(config.hidden_size)}};
      feeder.step();
      return states;
    };
    EXPECT_LT(relative_errors(run(*open_gpu()), run(*make_reference_backend()), config.hidden_size).worst_token,
              gpu_limit(file));
  }
}

// This is how an operation runs that a GPU has no kernel for yet. The cases that are left out use only primitives.
TEST(GpuPrimitives, RunTheDefaultOfEveryOperation) {
  for (const ConformanceCase& test : accelerator_cases(gpu_capabilities())) {
    if (test.name.starts_with("linear_") || test.name.starts_with("attention_")) continue;
    PrimitivesOnly backend(open_gpu());
    // A mixture's results are gated twice, so its worst can lie twice as far out as that of a plain sum.
    EXPECT_LE(test.error_of(backend), (test.name.starts_with("mixture") ? 2 : 1) * test.tolerance) << test.name;
  }
}

TEST(GpuQuantized, AStepWithALongAndAShortSequenceMatchesTheReferenceBackEnd) {
  const Expected expected("qwen3_5_moe");
  const ModelFile& file = gpu_model("qwen3_5_moe", Quantization::kQ4);
  const auto run = [&](Backend& backend) {
    Feeder feeder(file, backend);
    feeder.add(0, std::span(expected.tokens).first(3));
    feeder.add(1, expected.tokens);
    feeder.step();
    return std::array{feeder.finish(0), feeder.finish(1)};
  };
  const auto actual = run(*open_gpu()), reference = run(*make_reference_backend());
  for (const int sequence : {0, 1}) {
    EXPECT_LT(relative_errors(actual[sequence], reference[sequence], kVocabulary).bounded_for(file), gpu_limit(file));
  }
}

// So neither drafts nor other streams change a reply.
TEST(GpuShortSteps, GiveTheSameBitsHoweverTheyAreFilled) {
  const std::vector<Token> tokens = Expected("qwen3_5_moe").tokens;
  const std::span text = std::span(tokens).first(24);
  for (const std::string name : {"qwen3", "qwen3_5_moe", "qwen4_exp"}) {
    const std::unique_ptr<Backend> backend = open_gpu();
    Feeder feeder(gpu_model(name, Quantization::kQ4), *backend);
    const std::vector<float> expected = feeder.run(text, {1, 1, 2, 4, 16});
    for (const std::span half : {text.first(12), text.last(12)}) {
      feeder.add(0, std::span(tokens).last(9));
      feeder.add(1, half);
      feeder.step();
    }
    EXPECT_EQ(feeder.finish(1), expected) << name;
  }
}

void expect_drafts_to_leave_the_same_state(const ModelFile& file) {
  std::vector<Token> tokens(14);
  std::iota(tokens.begin(), tokens.end(), 100);
  const std::span text(tokens);
  const std::unique_ptr<Backend> plain_backend = open_gpu(), backend = open_gpu();
  const std::unique_ptr<Backend> reference_backend = make_reference_backend();
  MtpReader plain(file, *plain_backend, 64), in_rounds(file, *backend, 64), reference(file, *reference_backend, 64);
  plain.read(text.first(11));
  reference.read(text.first(11));
  const std::vector<float> logits = plain.draft(text.subspan(11));
  EXPECT_LT(relative_errors(logits, reference.draft(text.subspan(11)), kVocabulary).bounded_for(file), gpu_limit(file));

  in_rounds.read(text.first(5));
  for (int done = 5; done < 11; done += 3) {
    in_rounds.draft(std::vector<Token>{tokens[done], 1});
    in_rounds.check(std::vector<Token>{tokens[done], tokens[done + 1], tokens[done + 2], 1, 2}, 2);
  }
  EXPECT_EQ(in_rounds.draft(text.subspan(11)), logits);
  in_rounds.read({});
  EXPECT_EQ(in_rounds.draft(text.subspan(11)), logits);
}

TEST(GpuDrafts, LeaveTheStateThatPlainStepsDo) {
  expect_drafts_to_leave_the_same_state(gpu_model("qwen3_5_moe", Quantization::kQ4));
}

TEST(GpuDrafts, OfQwen4DoSoToo) { expect_drafts_to_leave_the_same_state(gpu_model("qwen4_exp", Quantization::kQ4)); }

}  // namespace
}  // namespace qwick::test
