#include <cstring>
#include <functional>

#include "base/checksum.h"
#include "formats/fixtures.h"
#include "formats/gguf_builder.h"
#include "formats/model_file/layout.h"

namespace qwick::test {
namespace {

using enum ErrorKind;

// Users have files like these. If one fails to open, mend the reader: never write it again.
const char* const kFrozenQ4 = "model_files/v1-q4.qwick";
const char* const kFrozenGguf = "model_files/v1-gguf.qwick";
const char* const kFrozenSmallTypes = "model_files/v1-gguf-small-types.qwick";

TEST(VersionOneFile, KeepsItsSettings) {
  const ModelFile file(data_path(kFrozenQ4));
  using Mixer = LayerConfig::Mixer;
  constexpr auto kMixture = LayerConfig::FeedForward::kMixture;
  const ModelConfig config{
      .architecture = "qwen3_5_moe",
      .vocabulary_size = 300,
      .hidden_size = 64,
      .context = 4096,
      .norm_epsilon = 1e-6F,
      .layers = {{Mixer::kDeltaNet, kMixture}, {Mixer::kAttention, kMixture}},
      .attention = {.heads = 4,
                    .kv_heads = 2,
                    .head_dim = 32,
                    .qk_norm = true,
                    .output_gate = true,
                    .rope = {1000, 8, {2, 1, 1}, YarnConfig{2, 2048, 32, 1, 1.25}}},
      .delta_net = {.key_heads = 2, .value_heads = 4, .key_dim = 32, .value_dim = 64, .conv_kernel = 4},
      .mixture = {.experts = 4, .experts_per_token = 2, .expert_width = 32, .shared_expert_width = 64}};
  EXPECT_EQ(file.config(), config);
  EXPECT_EQ(file.chat_settings(), (ChatSettings{.chat_template = "{{ messages }}",
                                                .eos_token = "<|im_end|>",
                                                .stop_tokens = {280, 282},
                                                .defaults = {{0.6F, 0.95F, 0.05F, 1.1F, 1.5F, {}, 20}}}));
  EXPECT_EQ(file.weights_label(), "q4");
  EXPECT_EQ(file.sizes().decoder(), 153504U);
}

TEST(VersionOneFile, KeepsItsVocabulary) {
  const Vocabulary vocabulary = ModelFile(data_path(kFrozenQ4)).read_vocabulary();
  ASSERT_EQ(vocabulary.tokens.size(), 293U);
  EXPECT_EQ(vocabulary.tokens[255], "\xFF");
  EXPECT_EQ(vocabulary.tokens[261], " the");
  EXPECT_EQ(vocabulary.kinds[261], Vocabulary::Kind::kNormal);
  EXPECT_EQ(vocabulary.kinds[282], Vocabulary::Kind::kSpecial);
  EXPECT_EQ(vocabulary.kinds[292], Vocabulary::Kind::kAdded);
  ASSERT_EQ(vocabulary.merges.size(), 24U);
  const Vocabulary::Merge merge = vocabulary.merges[5];
  EXPECT_EQ((std::array{merge.left, merge.right, merge.result}), (std::array{256, 257, 261}));
  ASSERT_EQ(vocabulary.split_patterns.size(), 1U);
  EXPECT_TRUE(vocabulary.split_patterns[0].starts_with("(?i:'s|"));
  EXPECT_TRUE(vocabulary.nfc);
}

TEST(VersionOneFile, KeepsItsWeights) {
  const ModelFile q4(data_path(kFrozenQ4));
  std::string values;
  for_each_tensor(q4.config(), [&](const TensorSpec& spec) {
    const std::vector<float> tensor = values_of(q4, spec);
    values.append(reinterpret_cast<const char*>(tensor.data()), tensor.size() * sizeof(float));
  });
  EXPECT_EQ(checksum(values), 2474212741693919572U);

  const ModelFile gguf(data_path(kFrozenGguf));
  for (const TypedMatrix& matrix : kTypedMatrices) {
    EXPECT_TRUE(BlockSample(matrix.type).repeats_in(values_of(gguf.matrix(matrix.name)))) << matrix.type;
  }
  const ModelFile small(data_path(kFrozenSmallTypes));
  for (const TypedMatrix& matrix : kSmallTypedMatrices) {
    EXPECT_TRUE(BlockSample(matrix.type).repeats_in(values_of(small.matrix(matrix.name)))) << matrix.type;
  }
}

class EditedFile : public SmallAllocations {
 protected:
  void open(const std::string& contents) const {
    write_file(folder / "model", contents);
    ModelFile(folder / "model").read_vocabulary();
  }

  testing::AssertionResult fails(ErrorKind kind, std::string_view words, std::string contents) const {
    reseal(contents);
    return fails_with(kind, words, [&] { open(contents); });
  }

  // The file, with the record at `offset` changed.
  template <class T>
  std::string with(size_t offset, const std::function<void(T&)>& edit) const {
    std::string contents = bytes;
    T record = layout::load<T>(std::string_view(bytes).substr(offset));
    edit(record);
    std::memcpy(&contents[offset], &record, sizeof(T));
    return contents;
  }

  size_t start_of(const layout::Tag& tag) const {
    for (size_t i = 1;; ++i) {
      if (const auto section = layout::load<layout::Section>(bytes, i); section.tag == tag) return section.offset;
    }
  }

  const std::string bytes = contents_of(data_path(kFrozenQ4));
};

TEST_F(EditedFile, AsksForAnUpgradeWhenItIsNewer) {
  EXPECT_TRUE(fails(kUnsupported, "format version 2", with<layout::Header>(0, [](auto& header) { ++header.version; })));
  EXPECT_TRUE(fails(kUnsupported, "table2, which needs a newer", replaced(bytes, "table4", "table2")));
  EXPECT_TRUE(fails(kUnsupported, "need a newer", replaced(bytes, R"(["delta_net")", R"(["retention")")));
}

TEST_F(EditedFile, OpensWithAdditionsThatItDoesNotKnow) {
  // The settings gain a key, the head becomes a tensor that nothing calls for, and the table's padding a section.
  std::string contents = replaced(bytes, R"("top_k")", R"("mtp_k")");
  contents = replaced(contents, R"("tied_embeddings":false)", R"("tied_embeddings":true )");
  auto header = layout::load<layout::Header>(contents);
  const layout::Section section{.tag = layout::make_tag("vision")};
  std::memcpy(&contents[sizeof(header) + header.section_count++ * sizeof(section)], &section, sizeof(section));
  std::memcpy(contents.data(), &header, sizeof(header));
  reseal(contents);
  EXPECT_NO_THROW(open(contents));
}

TEST_F(EditedFile, IsRejectedWhenCutAnywhere) {
  for (const size_t size : {bytes.size() - 1, size_t{5000}, size_t{100}, size_t{31}}) {
    EXPECT_TRUE(fails_with(kBadModel, "cut short", [&] { open(bytes.substr(0, size)); })) << size;
  }
  EXPECT_TRUE(fails_with(kBadModel, "does not begin as", [&] { open(""); }));
}

TEST_F(EditedFile, FailsAChecksumWhenAnySectionChanges) {
  for (const size_t offset :
       {sizeof(layout::Header), start_of(layout::kSettingsSection), start_of(layout::kVocabularySection),
        start_of(layout::kNamesSection), start_of(layout::kTensorsSection)}) {
    EXPECT_TRUE(fails_with(kBadModel, "checksum", [&] { open(with<char>(offset + 9, [](char& c) { c ^= 1; })); }));
  }
}

TEST_F(EditedFile, NamesTheTensorThatIsWrong) {
  const std::pair<const char*, std::function<void(layout::Tensor&)>> faults[] = {
      {"embed_tokens.weight lies past the end", [&](auto& tensor) { tensor.offset = bytes.size() - 64; }},
      {"embed_tokens.weight lies past the end", [](auto& tensor) { tensor.column_scales_offset = -64; }},
      {"embed_tokens.weight is not aligned", [](auto& tensor) { tensor.offset += 4; }},
      {"embed_tokens.weight has the shape", [](auto& tensor) { tensor.rows = tensor.columns = -1; }},
      {"embed_tokens.weight should be a matrix", [](auto& tensor) { tensor.format = layout::kVectorFormat; }},
      {"embed_tokens.weight do not suit", [](auto& tensor) { tensor.format = layout::make_tag("nested4"); }},
      {"embed_tokens.weight is missing", [](auto& tensor) { --tensor.name_size; }},
      {"name lies past the end", [](auto& tensor) { tensor.name_size = -1; }},
  };
  for (const auto& [words, plant] : faults) {
    EXPECT_TRUE(fails(kBadModel, words, with(start_of(layout::kTensorsSection), plant))) << words;
  }
}

TEST_F(EditedFile, NamesTheSettingThatIsWrong) {
  EXPECT_TRUE(fails(kBadModel, "heads is 0", replaced(bytes, R"("attention.heads":4)", R"("attention.heads":0)")));
  EXPECT_TRUE(fails(kBadModel, "stop_tokens", replaced(bytes, "[280,282]", "[280,300]")));
  EXPECT_TRUE(fails(kBadModel, "stop_tokens", replaced(bytes, "[280,282]", R"([280,"2"])")));
  EXPECT_TRUE(fails(kBadModel, "no layer uses", replaced(bytes, R"("mlp_width":0)", R"("mlp_width":9)")));
}

TEST_F(EditedFile, ChecksItsVocabulary) {
  using Header = layout::VocabularyHeader;
  const size_t header = start_of(layout::kVocabularySection);
  const size_t merges = header + sizeof(Header);
  const size_t kinds = merges + 24 * sizeof(Vocabulary::Merge);
  const size_t texts = kinds + 293;
  EXPECT_TRUE(fails(kBadModel, "more tokens", with<Header>(header, [](Header& h) { h.tokens = 301; })));
  EXPECT_TRUE(fails(kBadModel, "vocabulary lies past", with<Header>(header, [](Header& h) { h.merges = -1; })));
  EXPECT_TRUE(fails(kBadModel, "id out of range", with<Token>(merges, [](Token& id) { id = 293; })));
  EXPECT_TRUE(fails(kBadModel, "id out of range", with<Token>(merges, [](Token& id) { id = -1; })));
  EXPECT_TRUE(fails(kBadModel, "unknown kind", with<char>(kinds, [](char& kind) { kind = 4; })));
  EXPECT_TRUE(fails(kBadModel, "vocabulary lies past", with<int>(texts, [](int& length) { length = -1; })));
}

}  // namespace
}  // namespace qwick::test
