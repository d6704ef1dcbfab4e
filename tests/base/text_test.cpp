#include <gtest/gtest.h>

#include "base/error.h"
#include "base/json/json.h"
#include "base/strings/strings.h"
#include "base/strings/utf8.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

TEST(Utf8, ReadsBackWhatItWrites) {
  for (const char32_t code_point : {0x0, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF}) {
    std::string text;
    append_utf8(text, code_point);
    const Utf8Step step = read_utf8(text);
    EXPECT_EQ(step.status, Utf8Step::kValid);
    EXPECT_EQ(step.length, text.size());
    EXPECT_EQ(step.code_point, code_point);
  }
}

TEST(Utf8, RejectsOverlongFormsSurrogatesAndValuesOutOfRange) {
  for (const char* text :
       {"\x80", "\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80"}) {
    EXPECT_EQ(read_utf8(text).status, Utf8Step::kInvalid) << printable_line(text);
    EXPECT_EQ(read_utf8(text).length, 1) << printable_line(text);
  }
}

TEST(Utf8, TellsACutCharacterFromABrokenOne) {
  EXPECT_EQ(read_utf8("\xF0\x9F").status, Utf8Step::kCutShort);
  EXPECT_EQ(read_utf8("\xF0\x9Fx").status, Utf8Step::kInvalid);
  EXPECT_EQ(read_utf8("\xF0\x9Fx").length, 2);
  EXPECT_EQ(find_invalid_utf8("𠮷野\xF0\x9F"), 7);
  EXPECT_EQ(find_invalid_utf8("𠮷野🦩"), std::string_view::npos);
}

TEST(PrintableLine, EscapesControlsAndBrokenBytes) {
  EXPECT_EQ(printable_line("野\n\x1b[2J\xC2\x9B\xFF"), R"(野\x0a\x1b[2J\xc2\x9b\xff)");
}

TEST(PrintableLine, KeepsBothEndsOfALongText) {
  const std::string line = printable_line("start" + std::string(1 << 20, '-') + "end");
  EXPECT_LT(line.size(), 2100);
  EXPECT_TRUE(line.starts_with("start") && line.ends_with("end"));
}

TEST(Errors, AreOneLine) {
  EXPECT_TRUE(fails_with(ErrorKind::kIo, R"(name a\x0ab)", [] { fail(ErrorKind::kIo, "name {}", "a\nb"); }));
}

TEST(Json, NamesTheOriginOfBadText) {
  for (const char* text : {"", "{\"a\":", "[1e999]", "\"\xFF\""}) {
    EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "config.json is not valid JSON",
                           [&] { parse_json(text, "config.json", ErrorKind::kBadModel); }));
  }
}

TEST(Json, LimitsNestingButNotBracketsInStrings) {
  const auto parse = [](const std::string& text) { return parse_json(text, "text", ErrorKind::kBadModel); };
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse(nested(kMaxJsonDepth)).is_array());
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "nests deeper", [&] { parse(nested(kMaxJsonDepth + 1)); }));
  EXPECT_TRUE(parse(R"("\")" + nested(1000) + '"').is_string());
}

TEST(Strings, ParsesOnlyWholeIntegersThatFit) {
  EXPECT_EQ(parse_integer<int>("-12"), -12);
  for (const char* text : {"", "12x", " 12", "-1", "4294967296"}) EXPECT_FALSE(parse_integer<unsigned>(text)) << text;
}

TEST(Strings, SplitsTrimsAndLowers) {
  EXPECT_EQ(split_at(",a,", ','), (std::vector<std::string_view>{"", "a", ""}));
  EXPECT_EQ(trim_space("\t a b\r\n"), "a b");
  EXPECT_EQ(trim_space(" \n"), "");
  EXPECT_EQ(to_lower_case("Q4_K_É"), "q4_k_É");
}

}  // namespace
}  // namespace qwick::test
