#include "chat/reply_parser.h"

#include <gtest/gtest.h>

#include <random>
#include <tuple>

#include "base/strings/utf8.h"
#include "support/errors.h"
#include "text/toy_vocabulary.h"

namespace qwick::test {
namespace {

using Mode = ReplyParser::Mode;
using Texts = std::vector<std::string>;
using Parsed = std::tuple<std::string, std::string, bool>;  // reasoning, answer, whether a stop string was met

// Parses a reply that the model wrote as these tokens, and checks that no delta splits a character.
Parsed parse_pieces(const Texts& pieces, Mode mode, const Texts& stops = {}, bool cut_off = false) {
  Vocabulary vocabulary = toy_vocabulary();
  std::vector<Token> tokens;
  tokens.reserve(pieces.size());
  for (const std::string& piece : pieces) tokens.push_back(add_token(vocabulary, piece, Vocabulary::Kind::kNormal));
  const Tokenizer tokenizer(std::move(vocabulary));

  ReplyParser parser(tokenizer, mode, {.stop_strings = stops});
  Delta all;
  for (size_t i = 0; i <= pieces.size(); ++i) {
    const Delta delta =
        i < pieces.size() ? parser.push(tokenizer.find_added(pieces[i]).value_or(tokens[i])) : parser.finish(cut_off);
    EXPECT_EQ(find_invalid_utf8(delta.reasoning), std::string::npos);
    EXPECT_EQ(find_invalid_utf8(delta.text), std::string::npos);
    all.reasoning += delta.reasoning;
    all.text += delta.text;
  }
  return {all.reasoning, all.text, parser.stopped()};
}

Texts bytes_of(std::string_view text) {
  Texts bytes;
  for (const char byte : text) bytes.emplace_back(1, byte);
  return bytes;
}

TEST(ReplyParser, SplitsAThinkBlockThatTheModelOpens) {
  EXPECT_EQ(parse_pieces({"\n", "<think>", "\n", "a \n", "\n", "b\n", "</think>", "\n", "\nc", " \n"}, Mode::kChat),
            Parsed("a \n\nb", "c \n", false));
  EXPECT_EQ(parse_pieces({"<think>", "\n\n", "</think>", "\n\n", "c"}, Mode::kChat), Parsed("", "c", false));
}

TEST(ReplyParser, SplitsAThinkBlockThatThePromptOpened) {
  EXPECT_EQ(parse_pieces({"a", "</think>", "b"}, Mode::kChatInThoughts), Parsed("a", "b", false));
  EXPECT_EQ(parse_pieces({"<think>", "a", "</think>", "b"}, Mode::kChatInThoughts), Parsed("a", "b", false));
  EXPECT_EQ(parse_pieces({"cut", " off\n"}, Mode::kChatInThoughts), Parsed("cut off\n", "", false));
}

TEST(ReplyParser, KeepsAnAnswerWithoutThoughtsAsItIs) {
  EXPECT_EQ(parse_pieces({" ", " a", "<think>", "b", "</think>", "\n"}, Mode::kChat),
            Parsed("", "  a<think>b</think>\n", false));
  EXPECT_EQ(parse_pieces({"\n"}, Mode::kChat), Parsed("", "\n", false));
}

TEST(ReplyParser, TakesASpelledOutTagForText) {
  EXPECT_EQ(parse_pieces({"</", "think>", "</think>", "a"}, Mode::kChatInThoughts), Parsed("</think>", "a", false));
}

TEST(ReplyParser, SplitsNothingInRawMode) {
  EXPECT_EQ(parse_pieces({"<think>", "\na", "</think>", "\nb", "<|im_end|>"}, Mode::kRaw),
            Parsed("", "<think>\na</think>\nb", false));
}

TEST(ReplyParser, ReplacesBadBytesAndGoesOn) {
  EXPECT_EQ(parse_pieces({"\xF0", "\x9F", "x", "\xE4", "</think>", "ok"}, Mode::kChatInThoughts),
            Parsed("\uFFFDx\uFFFD", "ok", false));
  EXPECT_EQ(parse_pieces({"x", "\xF0"}, Mode::kChat), Parsed("", "x\uFFFD", false));
}

TEST(ReplyParser, KeepsCharactersWholeWhereverTokensAreCut) {
  const std::string text = "Copy this: 𠮷野🦩ก้ำ";
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    const std::string head = text.substr(0, cut);
    const std::string tail = text.substr(cut);
    EXPECT_EQ(parse_pieces({head, tail, "</think>", head, tail}, Mode::kChatInThoughts), Parsed(text, text, false));
    EXPECT_EQ(parse_pieces({head, tail}, Mode::kChat, {"🦩"}), Parsed("", "Copy this: 𠮷野", true));
    // The swan shares three of its four bytes with the flamingo.
    EXPECT_EQ(parse_pieces({head, tail}, Mode::kChat, {"野🦢"}), Parsed("", text, false));
  }
}

TEST(ReplyParser, LeavesOutACharacterThatALimitCutsOff) {
  const std::string text = "𠮷野🦩ก้ำ";
  for (size_t limit = 1; limit <= text.size(); ++limit) {
    const std::string head = text.substr(0, limit);
    const std::string whole = head.substr(0, find_invalid_utf8(head));
    EXPECT_EQ(parse_pieces(bytes_of(head), Mode::kChat, {}, /*cut_off=*/true), Parsed("", whole, false));
  }
}

TEST(ReplyParser, StopsTheAnswerButNotTheThoughts) {
  EXPECT_EQ(parse_pieces({"END", "</think>", "a E", "N", "D b", "c"}, Mode::kChatInThoughts, {"END"}),
            Parsed("END", "a ", true));
  EXPECT_EQ(parse_pieces({"</think>", "\n\n", "a", "\n"}, Mode::kChatInThoughts, {"\n"}), Parsed("", "a", true));
}

TEST(StopStrings, HoldBackOnlyWhatCouldStillMatch) {
  StopStrings stops({"aab"});
  EXPECT_EQ(stops.push("xa"), "x");
  EXPECT_EQ(stops.push("aa"), "a");
  EXPECT_EQ(stops.push("ca"), "aac");
  EXPECT_EQ(stops.finish(), "a");
  EXPECT_FALSE(stops.stopped());
}

TEST(StopStrings, GiveTheSameTextHoweverItIsCut) {
  std::mt19937 random(3);
  const auto word = [&](size_t length) {
    std::string text(length, 'a');
    for (char& letter : text) letter = "abc"[random() % 3];
    return text;
  };
  for (int trial = 0; trial < 300; ++trial) {
    const Texts patterns = {word(2 + random() % 4), word(2 + random() % 4), word(3)};
    const std::string text = word(20);
    StopStrings whole(patterns);
    std::string expected = whole.push(text);
    expected += whole.finish();

    StopStrings streamed(patterns);
    std::string actual;
    for (const std::string& byte : bytes_of(text)) actual += streamed.push(byte);
    ASSERT_EQ(actual + streamed.finish(), expected) << text;
    ASSERT_EQ(streamed.stopped(), expected != text);
  }
}

TEST(StopStrings, MustBeWholeCharacters) {
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "empty", [] { StopStrings(Texts{""}); }));
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "UTF-8", [] { StopStrings(Texts{"\xA9"}); }));
}

}  // namespace
}  // namespace qwick::test
