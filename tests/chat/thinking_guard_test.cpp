#include "chat/thinking_guard.h"

#include <gtest/gtest.h>

#include "base/fmt.h"
#include "text/toy_vocabulary.h"

namespace qwick::test {
namespace {

std::string repeated(std::string_view text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string ledger(int lines) {
  std::string text;
  for (int i = 0; i < lines; ++i) text += fmt::format("Crate {} holds {} lanterns.\n", i, i * 37 % 101);
  return text;
}

class ThinkingGuardTest : public testing::Test {
 protected:
  // What comes of a model that wants to write the script. Cut off, it skips to the end of its thoughts; and denied a
  // token, it says "Y".
  std::string play(std::string_view script, bool starts_in_thoughts, std::optional<int> budget = {}) {
    guard.emplace(tokenizer, tags, ThinkingGuard::Options{starts_in_thoughts, budget, {end}, {}, max_tokens});
    const std::vector<Token> wanted = tokenizer.encode(script);
    std::vector<Token> written;
    for (auto next = wanted.begin(); next != wanted.end();) {
      const TokenRestriction restriction = guard->restriction();
      if (restriction.forced) {
        written.push_back(*restriction.forced);
        if (written.back() == tags.close) next = std::find(next, wanted.end() - 1, tags.close) + 1;
      } else if (std::ranges::count(restriction.banned, *next) > 0) {
        written.push_back(restriction.substitute.value_or('Y'));
      } else {
        written.push_back(*next++);
      }
      guard->advance(written.back());
    }
    return tokenizer.decode(written, SpecialTokens::kShow);
  }

  const Tokenizer tokenizer{toy_vocabulary()};
  const ThinkTags tags = *find_think_tags(tokenizer);
  const Token end = *tokenizer.find_added("<|im_end|>");
  int max_tokens = 100'000;
  std::optional<ThinkingGuard> guard;
};

TEST_F(ThinkingGuardTest, LeavesASoundReplyAloneAndCountsItsThoughts) {
  EXPECT_EQ(play("\n<think>abc</think>\n\nNo<|im_end|>", false, 4), "\n<think>abc</think>\n\nNo<|im_end|>");
  EXPECT_EQ(guard->reasoning_tokens(), 5);
  EXPECT_EQ(guard->cut(), ThinkingCut::kNone);
  EXPECT_EQ(play("Type <think> first<|im_end|>", false, 1), "Type <think> first<|im_end|>");
  EXPECT_EQ(guard->reasoning_tokens(), 0);
}

TEST_F(ThinkingGuardTest, ClosesThoughtsAtTheirBudget) {
  EXPECT_EQ(play("abcdef</think>No", true, 3), "abc\n\nI must answer now.\n</think>No");
  EXPECT_EQ(guard->cut(), ThinkingCut::kBudget);
  EXPECT_EQ(play("<think>abcdef</think>No", false, 1), "<think>a\n\nI must answer now.\n</think>No");
  EXPECT_EQ(play("abcdef</think>No", true, 0), "</think>No");
}

TEST_F(ThinkingGuardTest, ATurnCannotEndWithoutAnAnswer) {
  EXPECT_EQ(play("abc<|im_end|>", true), "abc</think>Y<|im_end|>");
  EXPECT_EQ(play("abc</think>\n\n<|im_end|>", true), "abc</think>\n\nY<|im_end|>");
}

TEST_F(ThinkingGuardTest, ClosesThoughtsThatGoRoundInALoop) {
  const std::string line = "Let me count the jars again. ";
  const std::string reply = play(repeated(line, 200) + "</think>Nine", true);
  EXPECT_EQ(reply.find("\n\nI must answer now.\n</think>Nine"), line.size() + 4096);
  EXPECT_EQ(guard->cut(), ThinkingCut::kLoop);
  const std::string passage = ledger(30);
  EXPECT_EQ(play(repeated(passage, 9) + "</think>Nine", true).find("\n\nI must"), passage.size() + 4096);
}

TEST_F(ThinkingGuardTest, ClosesALoopWhileThereIsStillRoomForAnAnswer) {
  max_tokens = 1000;
  const std::string reply = play(repeated("Again. ", 200) + "</think>Nine", true);
  EXPECT_EQ(tokenizer.encode(reply.substr(0, reply.find("Nine"))).size(), 1000 - 1000 / 8);
  EXPECT_EQ(guard->cut(), ThinkingCut::kLoop);
}

TEST_F(ThinkingGuardTest, LeavesAMatrixOfZerosAlone) {
  for (const int side : {16, 32}) {
    const std::string script = repeated("[" + repeated("0, ", side - 1) + "0],\n", side) + "</think>Done";
    EXPECT_EQ(play(script, true), script);
  }
}

TEST_F(ThinkingGuardTest, LeavesListsAndRepetitiveAnswersAlone) {
  for (const std::string& script :
       {ledger(200) + "</think>" + ledger(200), "a</think>" + repeated("| 0 | 0 |\n", 60)}) {
    EXPECT_EQ(play(script, true), script);
  }
}

}  // namespace
}  // namespace qwick::test
