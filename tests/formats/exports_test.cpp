#include "formats/reading/exports.h"

#include <cmath>
#include <functional>

#include "formats/fixtures.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;
using enum ErrorKind;

struct Twin {
  const char *exported, *original;
};

class Export : public testing::TestWithParam<Twin> {};

TEST_P(Export, HasTheSettingsAndTheTokenizerOfItsOriginal) {
  const Checkpoint actual = read_checkpoint(find_source(data_path("exports") / GetParam().exported));
  const Checkpoint original = read_hf_checkpoint(data_path(GetParam().original));
  // An export does not record these.
  ModelConfig expected = original.config;
  expected.mtp = false;
  if (!actual.config.vision) expected.vision.reset();
  expected.context = actual.config.context;
  expected.tied_embeddings = actual.config.tied_embeddings;
  expected.attention.rope.sections = actual.config.attention.rope.sections;
  EXPECT_EQ(actual.config, expected);

  EXPECT_EQ(actual.chat.chat_template, original.chat.chat_template);
  EXPECT_EQ(actual.chat.stop_tokens, original.chat.stop_tokens);
  EXPECT_EQ(actual.vocabulary.tokens, original.vocabulary.tokens);
  EXPECT_EQ(actual.vocabulary.nfc, original.vocabulary.nfc);
  EXPECT_TRUE(std::ranges::equal(
      actual.vocabulary.merges, original.vocabulary.merges,
      [](const auto& a, const auto& b) { return a.left == b.left && a.right == b.right && a.result == b.result; }));
  EXPECT_EQ(actual.vocabulary.split_patterns, original.vocabulary.split_patterns);
  EXPECT_EQ(actual.vocabulary.kinds, original.vocabulary.kinds);
}

INSTANTIATE_TEST_SUITE_P(
    , Export,
    testing::Values(Twin{"mnn-qwen2", "checkpoints/qwen2"}, Twin{"mnn-qwen3-symmetric", "checkpoints/qwen3"},
                    Twin{"mnn-llama", "checkpoints/llama"}, Twin{"mnn-qwen3_5", "tiny-qwen3.5"},
                    Twin{"mnn-qwen3_5-older", "tiny-qwen3.5"}, Twin{"onnx-qwen2", "checkpoints/qwen2"},
                    Twin{"onnx-qwen3", "checkpoints/qwen3"}, Twin{"onnx-qwen3_5", "checkpoints/qwen3_5"},
                    Twin{"onnx-llama", "checkpoints/llama"}));

class BadExport : public SmallAllocations {
 protected:
  // Changes one file of a copy.
  testing::AssertionResult fails(ErrorKind kind, std::string_view words, const fs::path& file,
                                 const std::function<std::string(std::string)>& change) const {
    const fs::path model = folder / "Qwen3.5-0.8B-MNN";
    fs::remove_all(model);
    fs::copy(data_path("exports") / file.parent_path(), model);
    write_file(model / file.filename(), change(contents_of(model / file.filename())));
    const auto open = [&] { open_converted(model); };
    const testing::AssertionResult names_cause = fails_with(kind, words, open);
    return names_cause ? fails_with(kind, "pull the original model, Qwen/Qwen3.5-0.8B,", open) : names_cause;
  }
  static auto patch(const char* json) {
    return [json](const std::string& text) { return merge_json(text, json); };
  }
  static std::string first_half(const std::string& bytes) { return bytes.substr(0, bytes.size() / 2); }
};

TEST_F(BadExport, NamesTheCauseAndTheOriginalModel) {
  for (const char* file : {"mnn-qwen3_5/llm.mnn", "mnn-qwen3_5/llm.mnn.weight", "mnn-qwen3_5/tokenizer.mtok",
                           "mnn-qwen3_5-older/tokenizer.txt", "mnn-llama/embeddings_bf16.bin", "onnx-qwen2/model.onnx",
                           "onnx-qwen2/model.onnx.data"}) {
    EXPECT_TRUE(fails(kBadModel, "cut short", file, first_half)) << file;
  }
  EXPECT_TRUE(fails(kUnsupported, "gemma3", "mnn-qwen2/llm_config.json", patch(R"({"model_type": "gemma3"})")));
  EXPECT_TRUE(fails(kUnsupported, "mixtures", "mnn-qwen2/llm_config.json", patch(R"({"model_type": "qwen3_moe"})")));
  EXPECT_TRUE(fails(kUnsupported, "has a bias", "mnn-qwen2/llm_config.json", patch(R"({"model_type": "llama"})")));
  EXPECT_TRUE(fails(kBadModel, "same folder", "mnn-qwen2/config.json", patch(R"({"llm_weight": "../weights"})")));
  EXPECT_TRUE(fails(kBadModel, "not of one export", "mnn-qwen2/llm.mnn.weight",
                    [](const std::string& bytes) { return "shifted" + bytes; }));
  EXPECT_TRUE(
      fails(kUnsupported, "has no place", "onnx-qwen2/genai_config.json", patch(R"({"model": {"type": "llama"}})")));
  EXPECT_TRUE(fails(kBadModel, "same folder", "onnx-qwen2/model.onnx",
                    [](const std::string& bytes) { return replaced(bytes, "model.onnx.data", "../el.onnx.data"); }));
}

TEST(OlderMnnExport, IsKnownByItsPartsAndGetsATemplate) {
  for (const auto& [name, architecture] :
       {std::pair("mnn-qwen2", "qwen2"), std::pair("mnn-qwen3-symmetric", "qwen3")}) {
    const TemporaryFolder folder;
    fs::copy(data_path("exports") / name, folder.path());
    write_file(folder / "llm_config.json",
               merge_json(contents_of(folder / "llm_config.json"),
                          R"({"model_type": null, "jinja": null, "prompt_template": "<|im_start|>user\n%s"})"));
    const Checkpoint checkpoint = read_mnn_checkpoint(folder.path());
    EXPECT_EQ(checkpoint.config.architecture, architecture);
    EXPECT_TRUE(checkpoint.chat.chat_template.find("<|im_start|>assistant") != std::string::npos);
  }
}

TEST(ExportedRope, IsFoundFromSixDecimalsUnlessItIsScaled) {
  for (const auto& [theta, pairs] :
       {std::pair(1e5, 32), std::pair(1e6, 64), std::pair(5e6, 64), std::pair(1e7, 32), std::pair(130000.0, 32)}) {
    std::vector<float> frequencies(pairs);
    for (int i = 0; i < pairs; ++i)
      frequencies[i] = static_cast<float>(std::round(1e6 * std::pow(theta, -1.0 * i / pairs)) / 1e6);
    RopeConfig rope;
    infer_rope(frequencies, 1e-5, "graph", rope);
    EXPECT_EQ(rope, (RopeConfig{theta, 2 * pairs}));
    for (int i = pairs / 2; i < pairs; ++i) frequencies[i] /= 4;
    EXPECT_TRUE(fails_with(kUnsupported, "unscaled", [&] { infer_rope(frequencies, 1e-5, "graph", rope); }));
  }
}

TEST(OriginalModel, IsNamedIfThePathGivesItAway) {
  EXPECT_EQ(original_model("/store/taobao-mnn/Qwen3.5-0.8B-MNN/main"), "the original model, Qwen/Qwen3.5-0.8B,");
  EXPECT_EQ(original_model("/m/Qwen2.5-3B-Instruct-onnx/cpu-int4"), "the original model, Qwen/Qwen2.5-3B-Instruct,");
  EXPECT_EQ(original_model("/qwen3-30b-a3b-mnn"), "the original model, Qwen/Qwen3-30b-a3b,");
  for (const char* other :
       {"/Qwen/export", "/DeepSeek-R1-0528-Qwen3-8B-MNN", "/Qwen-models/gemma-3-1b-it-MNN", "/Qwen3-4B-tuned-MNN"})
    EXPECT_EQ(original_model(other), "the model that it was exported from") << other;
}

}  // namespace
}  // namespace qwick::test
