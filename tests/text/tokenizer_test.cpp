#include "text/tokenizer.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "support/errors.h"
#include "text/detokenizer.h"
#include "text/nfc.h"
#include "text/splitter.h"
#include "text/toy_vocabulary.h"

namespace qwick::test {
namespace {

using Kind = Vocabulary::Kind;
using Texts = std::vector<std::string>;

Texts pieces(const Vocabulary& vocabulary, std::string_view text) {
  const Tokenizer tokenizer(vocabulary);
  return spell(tokenizer, tokenizer.encode(text));
}

Texts split(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> parts = Splitter(pattern).split({&text, 1});
  return {parts.begin(), parts.end()};
}

// BPE as it is defined: join the first-ranked, leftmost pair until none is left.
std::vector<Token> encode_slowly(const Vocabulary& vocabulary, std::string_view word) {
  std::vector<Token> tokens(word.begin(), word.end());
  for (auto merge = vocabulary.merges.begin(); merge != vocabulary.merges.end();) {
    const auto pair = std::adjacent_find(tokens.begin(), tokens.end(),
                                         [&](Token a, Token b) { return a == merge->left && b == merge->right; });
    if (pair == tokens.end()) {
      ++merge;
      continue;
    }
    *pair = merge->result;
    tokens.erase(pair + 1);
    merge = vocabulary.merges.begin();
  }
  return tokens;
}

TEST(Tokenizer, MergesAsTheDefinitionSays) {
  std::mt19937 random(1);
  Vocabulary vocabulary = toy_vocabulary();
  const Texts parts = {"a", "b", "c", "aa", "ab", "bc", "ca", "abc"};
  for (const std::string& left : parts) {
    for (const std::string& right : parts) add_merge(vocabulary, left, right);
  }
  std::shuffle(vocabulary.merges.begin(), vocabulary.merges.end(), random);
  const Tokenizer tokenizer(vocabulary);
  for (int trial = 0; trial < 100; ++trial) {
    std::string word(1 + random() % 24, 'a');
    for (char& letter : word) letter = "aabc"[random() % 4];
    ASSERT_EQ(tokenizer.encode(word), encode_slowly(vocabulary, word)) << word;
  }
}

TEST(Tokenizer, DoesNotUseATokenThatNoMergeReaches) {
  Vocabulary vocabulary = toy_vocabulary();
  add_token(vocabulary, "ab", Kind::kNormal);
  EXPECT_EQ(pieces(vocabulary, "ab"), (Texts{"a", "b"}));
}

TEST(Tokenizer, DoesNotMergeAcrossWords) {
  Vocabulary vocabulary = toy_vocabulary();
  add_merge(vocabulary, "a", " ");
  add_merge(vocabulary, " ", "a");
  EXPECT_EQ(pieces(vocabulary, "a a"), (Texts{"a", " a"}));
}

TEST(Tokenizer, DropsAByteThatHasNoToken) {
  Vocabulary vocabulary = toy_vocabulary();
  vocabulary.kinds['x'] = Kind::kUnused;
  add_merge(vocabulary, "a", "b");
  EXPECT_EQ(pieces(vocabulary, "axb"), Texts{"ab"});
  EXPECT_EQ(pieces(vocabulary, "x"), Texts{});
}

TEST(Tokenizer, CutsOutTheLongestAddedTokenBeforeNormalising) {
  Vocabulary vocabulary = toy_vocabulary();
  add_token(vocabulary, "<think>!", Kind::kAdded);
  EXPECT_EQ(pieces(vocabulary, "<<think>!<think>"), (Texts{"<", "<think>!", "<think>"}));
  // NFC would join ">" and U+0338 into one character.
  EXPECT_EQ(pieces(vocabulary, "<think>\u0338"), (Texts{"<think>", "\xCC", "\xB8"}));
}

TEST(Tokenizer, LetsEachOriginSpellOnlyItsOwnTokens) {
  const Tokenizer tokenizer(toy_vocabulary());
  const auto is_one_token = [&](std::string_view text, Origin origin) {
    return tokenizer.encode(MarkedText(text, origin)).size() == 1;
  };
  EXPECT_TRUE(is_one_token("<|im_end|>", Origin::kTemplate));
  EXPECT_FALSE(is_one_token("<|im_end|>", Origin::kMessage));
  EXPECT_TRUE(is_one_token("<think>", Origin::kMessage));
  EXPECT_FALSE(is_one_token("<think>", Origin::kData));

  MarkedText mixed("<|im_end|");
  mixed.append(">", Origin::kMessage);
  EXPECT_EQ(tokenizer.encode(mixed).size(), mixed.size());
}

TEST(Tokenizer, NeverMergesMessageTextIntoASpecialToken) {
  Vocabulary vocabulary = toy_vocabulary();
  add_token(vocabulary, "ab", Kind::kSpecial);
  add_merge(vocabulary, "a", "b");
  EXPECT_EQ(Tokenizer(vocabulary).encode(MarkedText("ab", Origin::kMessage)), (std::vector<Token>{'a', 'b'}));
}

TEST(Tokenizer, RefusesTextThatIsNotUtf8) {
  const Tokenizer tokenizer(toy_vocabulary());
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "UTF-8 at byte 2", [&] { tokenizer.encode("ab\xF0\x9F"); }));
}

TEST(Tokenizer, RefusesAnAddedTokenThatIsPartOfACharacter) {
  Vocabulary vocabulary = toy_vocabulary();
  add_token(vocabulary, "\xF0\x9F", Kind::kAdded);
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "not valid UTF-8", [&] { Tokenizer{vocabulary}; }));
}

TEST(Tokenizer, DecodesTagsButNotSpecialTokensOrPadding) {
  const Tokenizer tokenizer(toy_vocabulary());
  std::vector<Token> tokens = tokenizer.encode("<think>a<|im_end|>");
  tokens.insert(tokens.end(), {tokenizer.size(), INT32_MAX, -1});
  EXPECT_EQ(tokenizer.decode(tokens), "<think>a");
  EXPECT_EQ(tokenizer.decode(tokens, SpecialTokens::kShow), "<think>a<|im_end|>");
}

TEST(Tokenizer, ServesSeveralThreadsAtOnce) {
  const Tokenizer tokenizer(toy_vocabulary());
  const auto round_trip = [&](std::string_view text) {
    for (int i = 0; i < 200; ++i) ASSERT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  };
  const std::jthread other([&] { round_trip("one, two\n\n  three's"); });
  round_trip("一二 три 4567");
}

TEST(Detokenizer, GivesACharacterOnlyWhenItIsWhole) {
  const Tokenizer tokenizer(toy_vocabulary());
  Detokenizer detokenizer(tokenizer);
  Texts deltas;
  for (const unsigned char byte : std::string_view("𠮷é")) deltas.push_back(detokenizer.push(byte));
  EXPECT_EQ(deltas, (Texts{"", "", "", "𠮷", "", "é"}));
  EXPECT_EQ(detokenizer.finish(), "");
}

TEST(Detokenizer, ReplacesBadBytesAndKeepsWhatFollows) {
  const Tokenizer tokenizer(toy_vocabulary());
  const std::vector<Token> tokens = {0xF0, 0x9F, 'x', 0x80, 0xED, 0xA0, 'y', 0xE4, 0xB8};
  EXPECT_EQ(tokenizer.decode(tokens), "\uFFFDx\uFFFD\uFFFD\uFFFDy\uFFFD");
}

TEST(Nfc, ComposesAndOrdersMarks) {
  EXPECT_EQ(to_nfc("e\u0301 \u212B"), "\u00E9 \u00C5");
  EXPECT_EQ(to_nfc("q\u0307\u0323"), "q\u0323\u0307");
  EXPECT_EQ(to_nfc("\u1112\u1161\u11AB"), "\uD55C");
  EXPECT_EQ(to_nfc("\u0958"), "\u0915\u093C");
}

TEST(Nfc, KeepsTheVowelThatLiesJustBeforeTheFinalConsonants) { EXPECT_EQ(to_nfc("\uAC00\u11A7"), "\uAC00\u11A7"); }

TEST(Splitter, KeepsTheGapsBetweenMatches) {
  EXPECT_EQ(split(R"(\p{N})", "ab12c"), (Texts{"ab", "1", "2", "c"}));
  EXPECT_EQ(split("x*", "axxb"), (Texts{"a", "xx", "b"}));
}

TEST(Splitter, TakesWhitespaceAsUnicodeDefinesIt) {
  for (const char* pattern : {R"(\s+)", R"([\s]+)", R"(\S+)"}) {
    EXPECT_EQ(split(pattern, "a\u180E\u0085\u3000\x1C"), (Texts{"a\u180E", "\u0085\u3000", "\x1C"})) << pattern;
  }
}

TEST(Splitter, MatchesARunThatIsTooLongForTheJitStack) {
  const std::string run(20'000, ' ');
  EXPECT_EQ(split(R"((?: |\n\n)+(?!\S))", run), Texts{run});
}

TEST(Splitter, RefusesPatternsThatItCannotRun) {
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "split pattern", [] { Splitter("(a"); }));
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "nested character class", [] { Splitter("[a[bc]]"); }));
}

}  // namespace
}  // namespace qwick::test
