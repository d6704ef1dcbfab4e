#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <thread>

#include "api/cold_reply.h"
#include "api/picture_question.h"
#include "api/private_store.h"
#include "qwick/store.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

const GenerateOptions kGreedy = {.temperature = 0, .max_tokens = 4, .ignore_eos = true, .logprobs = 2};

std::filesystem::path path_of(const char* name) { return data_path("pictures") / name; }
Picture small(const Model& model, const char* name) {
  return picture_in(model, path_of(name), 0, {.height = 64, .width = 96});
}

// The worst error, as a share of the logits' range.
double error_against_transformers(Model model, const std::string& checkpoint) {
  const std::vector<Message> messages = picture_question(model, path_of("wide.png"), path_of("tall.png"));
  const std::string file = read_file(data_path("checkpoints") / checkpoint / "expected_pictures.bin", 1 << 20);
  std::vector<Token> words(file.size() / sizeof(Token));
  std::memcpy(words.data(), file.data(), file.size());
  const std::vector tokens(words.begin() + 2, words.begin() + 2 + words[0]);
  std::vector<float> expected(words.size() - 2 - tokens.size());
  std::memcpy(expected.data(), &words[2 + tokens.size()], sizeof(float) * expected.size());

  EXPECT_EQ(model.tokenize_chat(messages), tokens);
  const std::vector<float> actual = model.chat_logits(messages, kScoredTokens).values;
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual.at(i) - expected[i]);
    worst = error <= worst ? worst : error;  // which keeps what is not a number
    if (std::isnan(worst)) break;
  }
  const auto [lowest, highest] = std::ranges::minmax(expected);
  return worst / (highest - lowest);
}

class PictureLogits : public testing::TestWithParam<std::string> {};

// Keys and values in f16, or inputs in BF16.
TEST_P(PictureLogits, FollowTransformers) {
  EXPECT_LT(error_against_transformers(load_tiny(GetParam(), {.quantization = Quantization::kBf16}), GetParam()), 0.02);
}

TEST_P(PictureLogits, AreExactOnTheReferenceBackEndFromEachSource) {
  const ModelOptions exact = {.quantization = Quantization::kBf16, .backend = "reference"};
  const TemporaryFolder folder;
  const std::string converted = convert_model({.model = utf8_of(data_path("checkpoints") / GetParam()),
                                               .folder = utf8_of(folder.path()),
                                               .quantization = Quantization::kBf16});
  for (const std::string& source : {GetParam(), GetParam() + ".gguf", converted}) {
    EXPECT_LT(error_against_transformers(load_tiny(source, exact), GetParam()), 1e-5) << source;
  }
}

INSTANTIATE_TEST_SUITE_P(, PictureLogits,
                         testing::Values("qwen3_vl", "qwen3_5", "qwen3_5_moe", "qwen4_exp", "qwen4_moe", "qwen4"));

// Our own q8 is off by 0.018 and these weights are rounded twice. Swapping the pictures makes it 0.11.
TEST(MnnTower, FollowsItsCheckpointToEightBitsUnderATemplateThatKnowsNoPictures) {
  const ModelOptions options = {
      .backend = "reference",
      .chat_template = "{{ '<|im_start|>user\\n' + messages[0].content + '<|im_end|>\\n<|im_start|>assistant\\n' }}"};
  for (const char* name : {"../exports/mnn-qwen3_vl", "../exports/mnn-qwen3_vl-older"}) {
    EXPECT_LT(error_against_transformers(load_tiny(name, options), "qwen3_vl"), 0.04) << name;
  }
}

class PictureCache : public testing::TestWithParam<const char*> {};

TEST_P(PictureCache, KnowsAPictureByItsPixels) {
  Model model = load_tiny(GetParam(), {.cache_bytes = 16 << 20});
  const auto ask = [&](const std::vector<Message>& messages, int encodings) {
    const std::uint64_t before = model.statistics().encoded_pictures;
    Reply reply = model.chat(messages, kGreedy);
    EXPECT_EQ(model.statistics().encoded_pictures - before, encodings);
    EXPECT_EQ(reply.timings.encoded_pixels, encodings * 64 * 96);
    return reply;
  };
  const auto about = [&](const char* name, const char* question) {
    return std::vector<Message>{{.role = "user", .content = question, .pictures = {small(model, name)}}};
  };
  std::vector<Message> chat = about("wide.png", "What is it?");
  const Reply first = ask(chat, 1);
  const Reply other = ask(about("tall.png", "What is it?"), 1);
  EXPECT_EQ(other.prompt_token_ids, first.prompt_token_ids);
  EXPECT_NE(other.logprobs, first.logprobs);
  const std::vector<Token>& ids = first.prompt_token_ids;
  EXPECT_LE(other.timings.cached_tokens, std::ranges::find(ids, model.tokenize("<|image_pad|>").at(0)) - ids.begin());

  const Reply another_question = ask(about("wide.png", "Who drew it?"), 0);
  chat.push_back({"assistant", "Squares."});
  chat.push_back(about("turned.jpg", "And this?")[0]);
  const Reply follow_up = ask(chat, 1);
  EXPECT_GT(follow_up.timings.cached_tokens, first.prompt_token_ids.size() - 20);
  expect_as_if_cold(model, about("wide.png", "Who drew it?"), kGreedy, another_question);
  expect_as_if_cold(model, chat, kGreedy, follow_up);
}

TEST_P(PictureCache, TheNextTurnIsReadAhead) {
  Model model = load_tiny(GetParam());
  std::vector<Message> chat = {{.role = "user", .content = "Well?", .pictures = {small(model, "wide.png")}}};
  GenerateOptions options = kGreedy;
  options.read_ahead = true;
  chat.push_back({"assistant", model.chat(chat, options).text});
  while (model.statistics().reading_ahead > 0) std::this_thread::yield();
  const size_t history = model.tokenize_chat(chat, {.prompt_end = PromptEnd::kInLastMessage}).size();
  chat.push_back({"user", "Why?"});
  const Reply reply = model.chat(chat, kGreedy);
  EXPECT_GT(reply.timings.cached_tokens, std::min(history, reply.prompt_token_ids.size() - 32));
  expect_as_if_cold(model, chat, kGreedy, reply);
}

INSTANTIATE_TEST_SUITE_P(, PictureCache, testing::Values("qwen3_vl", "qwen3_5_moe", "qwen4_exp"));

TEST(Pictures, GiveTheSameBitsWithAnyThreadsAndDrafts) {
  const auto reply_of = [](Model model) {
    const std::vector<Message> chat = {
        {.role = "user", .pictures = {picture_in(model, path_of("wide.png")), small(model, "tall.png")}}};
    return model.chat(chat, {.temperature = 0, .max_tokens = 12, .ignore_eos = true, .logprobs = 2}).logprobs;
  };
  for (const char* name : {"qwen3_vl", "qwen3_5_moe"}) {
    EXPECT_EQ(reply_of(load_tiny(name, {.backend = "cpu", .threads = 1, .draft_depth = 0})),
              reply_of(load_tiny(name, {.backend = "cpu", .threads = 3, .draft_depth = 3})));
  }
}

TEST(Pictures, AreRefusedRatherThanDropped) {
  Model model = load_tiny("qwen3_vl");
  const Picture one = small(model, "wide.png");
  const auto refuses = [](Model&& by, const Message& message, std::string_view words,
                          const GenerateOptions& options = {}, ErrorKind kind = ErrorKind::kInvalidArgument) {
    EXPECT_TRUE(fails_with(kind, words, [&] { by.chat({&message, 1}, options); }));
  };
  const Message usual = {.role = "user", .content = "\u00e9", .pictures = {one}};
  const auto loaded = [](const ModelOptions& options = {}) { return load_tiny("qwen3_vl", options); };
  refuses(loaded(), {.role = "system", .pictures = {one}}, "only a user or a tool");
  refuses(loaded(), {.role = "user", .pictures = {Picture{}}}, "never read");
  for (const size_t offset : {1, 3})
    refuses(loaded(), {"user", "\u00e9", "", {{.pixels = one.pixels, .offset = offset}}}, "between the characters");
  refuses(loaded(), usual, "would cut off a picture", {.truncate_prompt_tokens = 12});
  refuses(loaded({.chat_template = "{{ messages[0].role }}"}), usual, "the prompt has places for 0");
  refuses(loaded({.max_pixels = 2048}), usual, "takes 2048 pixels");
  refuses(loaded({.max_pixels = 0}), usual, "switched off", {}, ErrorKind::kUnsupported);
  refuses(load_tiny("qwen3"), usual, "reads only text", {}, ErrorKind::kUnsupported);
}

TEST(Pictures, GiveWayToTextInATightBudgetUnlessAskedFor) {
  constexpr std::uint64_t kTight = 38 << 20;
  const Model model = load_tiny("qwen3_vl", {.backend = "cpu", .memory_bytes = kTight});
  EXPECT_EQ(model.info().context, 2048);
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "no room", [&] { model.require_pictures(); }));
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "not enough memory", [] {
    load_tiny("qwen3_vl", {.backend = "cpu", .memory_bytes = kTight, .max_pixels = 1 << 20});
  }));
  EXPECT_EQ(load_tiny("qwen3_vl", {.context = 128}).info().max_pixels, 64 * 1024);
}

}  // namespace
}  // namespace qwick::test
