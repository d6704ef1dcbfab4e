#include <gtest/gtest.h>

#include <random>

#include "base/fmt.h"
#include "base/strings/utf8.h"
#include "chat/delta.h"
#include "chat/reply_parser.h"
#include "chat/sample_tools.h"
#include "chat/thinking_guard.h"
#include "text/toy_vocabulary.h"

namespace qwick::test {
namespace {

using Mode = ReplyParser::Mode;

const Tokenizer& bytes_tokenizer() {
  static const Tokenizer tokenizer(toy_vocabulary());
  return tokenizer;
}

// Such as `thoughts|text|name{"a": 1}`, with ... after a call that is not whole.
std::string describe(const Delta& all) {
  std::string text = all.reasoning + "|" + all.text;
  for (int index = 0; const ToolCallDelta& call : all.tool_calls) {
    EXPECT_EQ(call.index, index++);
    EXPECT_TRUE(!call.is_last || OrderedJson::accept(call.arguments)) << call.arguments;
    text += "|" + call.name + call.arguments + (call.is_last ? "" : "...");
  }
  return text;
}

std::string parse_pieces(const std::vector<std::string_view>& pieces, bool cut_off) {
  CallParser parser({sample_tools()});
  Delta all;
  for (const std::string_view piece : pieces) append(all, parser.push(piece));
  append(all, parser.finish(cut_off));
  return describe(all).substr(1);
}

// Whole, cut in two at each byte, and a byte at a time.
std::string parse(std::string_view text, bool cut_off = false) {
  std::string whole = parse_pieces({text}, cut_off);
  std::vector<std::string_view> bytes;
  for (size_t cut = 0; cut < text.size(); ++cut) {
    EXPECT_EQ(parse_pieces({text.substr(0, cut), text.substr(cut)}, cut_off), whole) << cut << " in " << text;
    bytes.push_back(text.substr(cut, 1));
  }
  EXPECT_EQ(parse_pieces(bytes, cut_off), whole);
  return whole;
}

ReplyParser::Options with_tools() { return {.calls = {{sample_tools()}}, .takes_calls_from_thoughts = true}; }

std::string parse_reply(const std::vector<Token>& tokens, ReplyParser::Options options = with_tools(),
                        bool cut_off = false) {
  ReplyParser parser(bytes_tokenizer(), Mode::kChat, std::move(options));
  Delta all;
  for (const Token token : tokens) {
    const Delta delta = parser.push(token);
    for (const ToolCallDelta& piece : delta.tool_calls)
      EXPECT_EQ(find_invalid_utf8(piece.arguments), std::string::npos);
    append(all, delta);
  }
  append(all, parser.finish(cut_off));
  return describe(all);
}

std::vector<Token> encode(const std::string& text) { return bytes_tokenizer().encode(text); }

TEST(ToolCalls, ComeInEitherFormatAmongText) {
  EXPECT_EQ(parse("Let me see.\n\n" + tags("stock", parameter("sku", "A1")) + "\n" + tags("now") + "\n"),
            R"(Let me see.|stock{"sku": "A1"}|now{})");
  EXPECT_EQ(parse(in_call(R"({"name": "stock", "arguments": {"sku": "A1", "count": 3}})") + "\nDone. "),
            "\nDone. |stock{\"sku\": \"A1\", \"count\": 3}");
  EXPECT_EQ(parse(tags("made_up", parameter("a", "1") + parameter("b", "x"))), R"(|made_up{"a": 1, "b": "x"})");
}

TEST(ToolCalls, SurviveTheUsualSlipsInTags) {
  const std::string open = "<tool_call>\n<function=save>\n", path = parameter("path", "a"),
                    body = parameter("body", "b");
  const std::vector<std::string> texts = {
      tags("save", path + "<parameter=body>\nb\n"),
      tags("save", "<parameter=path>\na\n" + body),
      tags("save", path + body + "</parameter>\n"),
      tags("save", path + body + "</function>\n"),
      tags("save", path + body) + "\n</tool_call>",
      open + path + body + "</invoke>\n</tool_call>",
      open + path + body + "</tool_call>",
      open + path + body,
      open + path + "<parameter=body>\nb",
      "<function=save>\n" + path + body + "</function>",
      tags("\"save\"", "<parameter='path'>a</parameter><parameter=body\nb</parameter>"),
      tags("save", R"({"path": "a", "body": "b"})"),
      in_call(R"({"name": "save", "arguments": {"path": "a", "body": "b"}})")};
  for (const std::string& text : texts) {
    EXPECT_EQ(parse(text), R"(|save{"path": "a", "body": "b"})") << text;
  }
  EXPECT_EQ(parse(tags("save", body + path)), R"(|save{"body": "b", "path": "a"})");
}

TEST(ToolCalls, SurviveTheUsualSlipsInJson) {
  for (const char* json : {R"({'name': 'stock', 'arguments': {'sku': '42', 'rush': True,},})",
                           R"({name: stock, arguments: {sku: 42, rush: true}})",
                           R"({"arguments": {"sku": "42", "rush": "true"}, "name": "stock"})",
                           R"({"name": "stock", "parameters": {"sku": 42, "rush": true})",
                           R"({{"name": "stock", "arguments": {{"sku": "42", "rush": true}}}})",
                           R"({"name": "stock", "arguments": "{\"sku\": \"42\", \"rush\": true}"})",
                           "{\"name\": \"stock\"\n\"arguments\": {\"sku\": \"42\", \"rush\": true"}) {
    EXPECT_EQ(parse(in_call(json)), R"(|stock{"sku": "42", "rush": true})") << json;
  }
  EXPECT_EQ(
      parse(in_call(
          "{\"name\": \"save\", \"arguments\": {\"body\": \"say \"hi\" to\nC:\\dir\\u12 \\ud83e\\udda9\\ud83e\\n\"}}")),
      R"(|save{"body": "say \"hi\" to\nC:\\dir\\u12 🦩�\n"})");
  for (const char* json :
       {R"({"name": "now"})", R"({"name": "now", "arguments": null})", R"({"name": "now", "arguments": ""})"}) {
    EXPECT_EQ(parse(in_call(json)), "|now{}") << json;
  }
}

TEST(ToolCalls, DoNotSwallowTheNextOne) {
  const std::string open = "<tool_call>\n<function=save>\n", path = parameter("path", "a");
  const std::string json = R"({"name": "save", "arguments": {"path": "a"}})";
  const std::vector<std::string> texts = {open + path + tags("now"), open + path + "<function=now>\n</function>",
                                          open + "<parameter=path>\na\n</function>\n<function=now>\n</function>",
                                          in_call(json + "\n{\"name\": \"now\"}")};
  for (const std::string& text : texts) {
    EXPECT_EQ(parse(text), R"(|save{"path": "a"}|now{})") << text;
  }
}

TEST(ToolCalls, LoseNothingToAStrayQuoteOrBracket) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"note": "x = d["k"] + 1"})", R"({"note": "x = d[\"k\"] + 1"})"},
      {R"j({"note": "print("a", "b")", "any": 1})j", R"j({"note": "print(\"a\", \"b\")", "any": 1})j"},
      {R"({"note": "a" "any": "b"})", R"({"note": "a", "any": "b"})"},
      {R"({"note": "a", "</tool_call>": 1})", R"({"note": "a", "</tool_call>": 1})"},
      {R"({"rows": [{"a":1}}], "note": 42})", R"({"rows": [{"a": 1}], "note": "42"})"},
      {R"({"rows": [{"a":1], "note": null})", R"({"rows": [{"a": 1}], "note": null})"}};
  for (const auto& [written, meant] : cases) {
    EXPECT_EQ(parse(in_call(fmt::format(R"({{"name": "place", "arguments": {}}})", written))),
              std::string("|place") + meant);
  }
}

TEST(ToolCalls, KeepABodyByteForByte) {
  for (const char* body :
       {R"(if a<b && c>d: "&amp;")", "\tend  \n", "", "\n\n", "a </parameter> b\n</function>\nc </tool_call> d",
        "x\n<parameter=path>\ny\n<parameter=other>", "\\n\x01🦩", "<tool_call>{}", "<parameter>x</parameter>",
        "<p><parameter><parameter>x</parameter></parameter> rest</p>",
        "<a>\n<parameter name=\"x\">1</parameter>\n</function>\n<b>more</b>", "<a>\n</parameter>\n</a>", "a</function>",
        "a\n</tool_call>", "a\", \"b\": \"c"}) {
    const std::string expected = "|save{\"path\": \"a\", \"body\": " + OrderedJson(body).dump() + "}";
    EXPECT_EQ(parse(tags("save", parameter("path", "a") + parameter("body", body))), expected);
    EXPECT_EQ(parse(in_call(OrderedJson{{"name", "save"}, {"arguments", {{"path", "a"}, {"body", body}}}}.dump())),
              expected);
  }
}

TEST(ToolCalls, AreTypedByTheSchema) {
  const std::tuple<const char*, const char*, const char*, const char*> cases[] = {
      {"stock", "sku", "00420", R"("00420")"},
      {"stock", "sku", "true", R"("true")"},
      {"stock", "count", "3", "3"},
      {"stock", "count", " 007 ", "7"},
      {"stock", "count", "\"3\"", "3"},
      {"stock", "count", "a few more", R"("a few more")"},
      {"stock", "rush", "False", "false"},
      {"place", "maybe", R"({"row":2})", R"({"row": 2})"},
      {"place", "maybe", "None", "null"},
      {"place", "spot", R"({"row":2})", R"({"row": 2})"},
      {"place", "spot", "{'a': [None]", R"({"a": [null]})"},
      {"place", "rows", "[1,2]", "[1, 2]"},
      {"place", "rows", R"(["</parameter></function>"])", R"(["</parameter></function>"])"},
      {"place", "note", "null", "null"},
      {"place", "note", "12", R"("12")"},
      {"place", "any", "-1.5e3", "-1.5e3"},
      {"place", "any", "[1]", "[1]"},
      {"place", "any", "[a link]", R"("[a link]")"}};
  for (const auto& [tool, name, value, expected] : cases) {
    EXPECT_EQ(parse(tags(tool, parameter(name, value))), fmt::format("|{}{{\"{}\": {}}}", tool, name, expected));
  }
}

TEST(ToolCalls, ThatCannotBeRepairedComeBackAsText) {
  const std::vector<std::string> texts = {std::string("Write <tool_call> and then </tool_call>. "),
                                          std::string("a <function=x> b <function=now> c <tool_ca"),
                                          in_call("{}"),
                                          in_call(R"({"name": "save", "arguments": [1]})"),
                                          in_call(R"({"name": "save", "path": "a"})"),
                                          tags("two words"),
                                          tags("save", "prose\n")};
  for (const std::string& text : texts) {
    EXPECT_EQ(parse(text), text);
  }
}

TEST(ToolCalls, ThatAreCutOffAreNotPassedOffAsWhole) {
  EXPECT_EQ(parse("<tool_call>\n<function=save>\n<parameter=body>\nhalf\n</para", true), R"(|save{"body": "half...)");
  EXPECT_EQ(parse("a\n<tool_call>\n<function=sa", true), "a\n<tool_call>\n<function=sa");
  EXPECT_EQ(parse("<tool_call>\n<function=now>\n</function>\n</tool_", true), "|now{}");
}

TEST(ToolCalls, DoNotDependOnTheCutsOfAnyJumbleOfMarks) {
  constexpr const char* kPieces[] = {"<tool_call>",
                                     "</tool_call>",
                                     "<function=save>",
                                     "<function=place>",
                                     "</function>",
                                     "<parameter=body>",
                                     "<parameter=rows>",
                                     "</parameter>",
                                     "\n",
                                     " ",
                                     "{",
                                     "}",
                                     "[",
                                     "\"",
                                     "\\",
                                     ",",
                                     "1",
                                     "x",
                                     R"({"name": "save", "arguments": {"body": )"};
  std::mt19937 random(3);
  int with_calls = 0;
  for (int round = 0; round < 150; ++round) {
    std::string text = "<tool_call>";
    for (int i = 0; i < 9; ++i) text += kPieces[random() % std::size(kPieces)];
    with_calls += parse(text, round % 4 == 0).find('|') != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(with_calls, 10);
}

TEST(ToolCalls, AreStreamedAsTheyAreWritten) {
  std::string ledger;
  for (int i = 0; i < 200; ++i) ledger += fmt::format("Crate {} holds {} lanterns.\n", i, i * 37 % 101);
  const std::string json = OrderedJson{{"name", "save"}, {"arguments", {{"body", ledger}}}}.dump();
  for (const std::string& call : {tags("save", parameter("body", ledger)), tags("place", parameter("note", ledger)),
                                  tags("place", parameter("spot", json)), in_call(json)}) {
    CallParser parser({sample_tools()});
    Delta all;
    size_t last_piece = 0;
    const std::string text = call + "\n" + tags("now");
    for (size_t i = 0; i < text.size(); ++i) {
      const Delta delta = parser.push(text.substr(i, 1));
      if (all.tool_calls.empty() && !delta.empty()) {
        EXPECT_FALSE(delta.tool_calls.at(0).name.empty());
      }
      if (!delta.empty()) last_piece = i;
      // Tokens of a byte each, apart from the marks at either end.
      ASSERT_LE(i - last_piece, i > 60 && i + 50 < call.size() ? 16U : 60U);
      append(all, delta);
    }
    EXPECT_EQ(describe(all).substr(1), parse_pieces({text}, false));
    EXPECT_EQ(all.tool_calls.size(), 2U);
  }
}

TEST(ToolCalls, AtTheEndOfThoughtsCountIfNoAnswerFollows) {
  const std::string thoughts = "<think>\nI need it.\n", call = tags("stock", parameter("sku", "A1"));
  const std::string made = R"(|stock{"sku": "A1"})";
  EXPECT_EQ(parse_reply(encode(thoughts + call)), "I need it.|" + made);
  EXPECT_EQ(parse_reply(encode(thoughts + call + "\n</think>\n\n")), "I need it.|" + made);
  EXPECT_EQ(parse_reply(encode(thoughts + call + "\n" + tags("now") + "</think>")), "I need it.|" + made + "|now{}");

  EXPECT_EQ(parse_reply(encode(thoughts + call + "\n</think>\n\n" + call)), "I need it.\n" + call + "|" + made);
  EXPECT_EQ(parse_reply(encode(thoughts + call + " No.")), "I need it.\n" + call + " No.|");
  EXPECT_EQ(parse_reply(encode(thoughts + call), with_tools(), /*cut_off=*/true), "I need it.\n" + call + "|");
  EXPECT_EQ(parse_reply(encode("<think>I could write a <tool_call> here but need not</think>Seven.")),
            "I could write a <tool_call> here but need not|Seven.");
}

TEST(ToolCalls, InThoughtsLetTheModelEndItsTurn) {
  const Token end = encode("<|im_end|>")[0];
  const auto may_end_after = [&](const std::string& text) {
    ThinkingGuard guard(bytes_tokenizer(), *find_think_tags(bytes_tokenizer()),
                        {.end_tokens = {end}, .calls_in_thoughts = CallsInThoughts(sample_tools())});
    for (const Token token : encode(text)) guard.advance(token);
    return std::ranges::count(guard.restriction().banned, end) == 0;
  };
  EXPECT_TRUE(may_end_after("<think>a\n" + tags("now")));
  EXPECT_TRUE(may_end_after("<think>a\n" + tags("now") + "\n</think>\n\n"));
  EXPECT_FALSE(may_end_after("<think>a\n" + tags("now") + " Or not.</think>"));
  EXPECT_FALSE(may_end_after("<think>a <tool_call></think>"));
}

TEST(ToolCalls, SurviveBadBytesInTheThoughts) {
  std::vector<Token> tokens = encode("<think>x</think>" + tags("save", parameter("body", "𠮷野🦩ก้ำ")));
  tokens.insert(tokens.begin() + 1, {0xF0, 0x9F});
  EXPECT_EQ(parse_reply(tokens), R"(�x||save{"body": "𠮷野🦩ก้ำ"})");
}

TEST(ToolCalls, ObeyTheReplysOtherOptions) {
  const std::string call = tags("save", parameter("body", "STOP"));
  ReplyParser::Options options = with_tools();
  options.stop_strings = {"STOP"};
  EXPECT_EQ(parse_reply(encode("ST" + call + "a STOP" + call), options), R"(|STa |save{"body": "STOP"})");

  options = with_tools();
  options.calls->stops_after_one = true;
  EXPECT_EQ(parse_reply(encode(tags("now") + "\n" + call), options), "||now{}");

  options = with_tools();
  options.inlines_thoughts = true;
  EXPECT_EQ(parse_reply(encode("<think>\na\n</think>\n\n" + tags("now")), options), "|<think>\na\n</think>\n\n|now{}");

  options = with_tools();
  options.calls->text_rules_out_calls = true;
  options.most_padding = 2;
  EXPECT_EQ(parse_reply(encode("<think>a</think>\n\n \"" + tags("now")), options), "a| \"" + tags("now"));
}

}  // namespace
}  // namespace qwick::test
