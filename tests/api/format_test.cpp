#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "api/private_store.h"

namespace qwick::test {
namespace {

const std::vector<Message> kChat = {{"user", "Go."}};
constexpr const char* kSchema = R"({"type": "object", "required": ["label", "count"], "additionalProperties": false,
  "properties": {"label": {"type": "string", "maxLength": 9}, "count": {"enum": [10, 25]}}})";

void expect_to_fit(const std::string& text) {
  const auto value = nlohmann::json::parse(text);
  EXPECT_EQ(value.size(), 2U);
  EXPECT_TRUE(value.at("label").is_string());
  EXPECT_TRUE(value.at("count") == 10 || value.at("count") == 25) << text;
}

// The second has an MTP head, whose drafts the host of a GPU does not see.
class Formats : public testing::TestWithParam<const char*> {};

TEST_P(Formats, HoldUnderDraftsAndBesideAFreeReply) {
  Model model = load_tiny(GetParam(), {.context = 256, .cache_bytes = 16 << 20, .draft_depth = 3});
  const Generation free = model.start_chat(kChat, {.max_tokens = 30, .ignore_eos = true});
  const Reply reply = model.chat(
      kChat, {.temperature = 1, .seed = 1, .think = false, .format = {AnswerFormat::Kind::kJsonSchema, kSchema}});
  expect_to_fit(reply.text);
  EXPECT_GE(reply.drafts.accepted, 4U);
}

INSTANTIATE_TEST_SUITE_P(DenseAndHybrid, Formats, testing::Values("qwen3", "qwen3_5_moe"));

TEST(RequiredCall, ReachesTheCallerInPiecesAndWhole) {
  Model model = load_tiny("qwen3");
  std::string name, arguments;
  const auto gather = [&](const Delta& delta) {
    name += delta.tool_calls.at(0).name;
    arguments += delta.tool_calls.at(0).arguments;
  };
  const Reply reply = model.chat(kChat, {.seed = 1,
                                         .think = false,
                                         .on_delta = gather,
                                         .truncate_prompt_tokens = 8,
                                         .tools = {{.name = "note", .parameters = kSchema}},
                                         .tool_choice = ToolChoice::kRequired,
                                         .parallel_tool_calls = false});
  ASSERT_EQ(reply.tool_calls.size(), 1U);
  EXPECT_EQ(reply.finish_reason, FinishReason::kToolCalls);
  EXPECT_EQ(std::pair(name, arguments), std::pair(reply.tool_calls[0].name, reply.tool_calls[0].arguments));
  expect_to_fit(arguments);
}

}  // namespace
}  // namespace qwick::test
