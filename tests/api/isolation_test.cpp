#include <gtest/gtest.h>

#include "api/cold_reply.h"
#include "api/private_store.h"

namespace qwick::test {
namespace {

// Nothing of one chat may reach another, through a page or a slot that is used again.
class Isolation : public testing::TestWithParam<const char*> {
 protected:
  static std::vector<Message> secret(const std::string& word) {
    return {{"user", "My locker word is " + word + ". Say it ten times."}};
  }
  void expect_a_clean_start() {
    GenerateOptions uncached = options;  // so the prompt is cut alike, and a GPU too must give the very same bits
    uncached.use_cache = false;
    EXPECT_EQ(model.chat(rain, uncached).logprobs, cold.chat(rain, uncached).logprobs);
    expect_as_if_cold(cold, rain, options, model.chat(rain, options));
  }

  const std::vector<Message> rain = {{"user", "Write one line about rain."}};
  const GenerateOptions options = {.temperature = 0, .max_tokens = 40, .ignore_eos = true, .logprobs = 2};
  // So little that the second chat gets the memory of the first.
  Model model = load_tiny(GetParam(), {.context = 160});
  Model cold = load_tiny(GetParam(), {.context = 160, .draft_depth = 0});
};

TEST_P(Isolation, AChatAfterAnotherIsAsIfCold) {
  for (const char* word : {"quillfern", "marlowick", "tansyhook"}) model.chat(secret(word), options);
  expect_a_clean_start();
}

TEST_P(Isolation, AChatAfterACancelledOneIsAsIfCold) {
  {
    Generation cancelled = model.start_chat(secret("quillfern"), options);
    for (int i = 0; i < 20; ++i) cancelled.next(std::chrono::hours(1));
  }
  expect_a_clean_start();
}

TEST_P(Isolation, EightChatsAtOnceAreEachAsIfCold) {
  Model roomy = load_tiny(GetParam(), {.context = 160, .cache_bytes = 16 << 20});
  const auto chat_of = [](size_t index) {
    return secret(std::string(1 + index, static_cast<char>('a' + index)) + "fern");
  };
  std::vector<Generation> chats;
  while (chats.size() < 8) chats.push_back(roomy.start_chat(chat_of(chats.size()), options));
  for (size_t i = 0; i < chats.size(); ++i) {
    while (!chats[i].done()) chats[i].next(std::chrono::hours(1));
    expect_as_if_cold(cold, chat_of(i), options, chats[i].reply());
  }
}

INSTANTIATE_TEST_SUITE_P(DenseAndHybrid, Isolation, testing::Values("qwen3", "qwen3_5"));

}  // namespace
}  // namespace qwick::test
