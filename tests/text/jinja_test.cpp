// What Jinja2 cannot be the oracle for: origins, limits and errors. tests/e2e/test_templates.py covers the language.

#include <gtest/gtest.h>

#include <random>

#include "base/os/file.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/jinja/template.h"

namespace qwick::test {
namespace {

using jinja::Template;
using jinja::Value;

// Renders with `m` as a message's text, and puts «» round the bytes that are still marked so.
std::string show_origins(std::string_view source, std::string_view message) {
  const MarkedText text = Template(source).render({{"m", Value::string(message, Origin::kMessage)}});
  std::string shown;
  bool inside = false;
  for (size_t i = 0; i <= text.size(); ++i) {
    const bool marked = text.origin(i, 1) == Origin::kMessage;
    if (marked != inside) shown += marked ? "«" : "»";
    inside = marked;
    shown += text.view().substr(i, 1);
  }
  return shown;
}

testing::AssertionResult stops(std::string_view source, std::string_view words, const jinja::Limits& limits = {}) {
  return fails_with(ErrorKind::kInvalidArgument, words, [&] { Template(source).render({}, limits); });
}

testing::AssertionResult is_refused(ErrorKind kind, std::string_view source, std::string_view words) {
  return fails_with(kind, words, [&] { Template{source}; });
}

std::string repeated(std::string_view text, int count) {
  std::string out;
  for (int i = 0; i < count; ++i) out += text;
  return out;
}

TEST(JinjaOrigins, SurviveJoiningText) {
  EXPECT_EQ(show_origins("a{{ 'b' + m + 'c' ~ m ~ 1 }}", "x"), "ab«x»c«x»1");
  EXPECT_EQ(show_origins("{{ [m, 'a']|join('-') }} {{ m.join('ab') }} {{ (m + '.') * 2 }}", "x"),
            "«x»-a a«x»b «x».«x».");
}

TEST(JinjaOrigins, SurviveCuttingText) {
  EXPECT_EQ(show_origins("{{ (' <' + m)|trim }}", " x "), "<« x»");
  EXPECT_EQ(show_origins("{{ ('<' + m + '>').split(',')|join('|') }}", "x,y"), "<«x»|«y»>");
  EXPECT_EQ(show_origins("{{ ('<' + m + '>').rsplit(',', 1)[0] }}", "x,y"), "<«x»");
  EXPECT_EQ(show_origins("{{ ('é<' + m)[1:3] }} {{ (m + '>')[::-1] }} {{ m[1] }}", "野y"), "<«野» >«y野» «y»");
  EXPECT_EQ(show_origins("{% for c in m %}{{ c }}.{% endfor %}", "xy"), "«x».«y».");
}

TEST(JinjaOrigins, SurviveRewritingText) {
  EXPECT_EQ(show_origins("{{ m|replace('y', '-') }} {{ 'a-b'.replace('-', m) }}", "xyz"), "«x»-«z» a«xyz»b");
  EXPECT_EQ(show_origins("{{ ('A' + m)|lower }} {{ m|indent(1) }}", "X\nY"), "a«x\ny» «X»\n «Y»");
  EXPECT_EQ(show_origins("{{ {m: [m, 'a']}|tojson }}", "x\"\n"), R"({"«x\"\n»": ["«x\"\n»", "a"]})");
  EXPECT_EQ(show_origins("{{ [m] }}{{ strftime_now(m) }}", "x"), "['«x»']«x»");
}

TEST(JinjaOrigins, SurviveMacrosAndCapturedBlocks) {
  EXPECT_EQ(show_origins("{% macro f(t) %}<{{ t }}>{% endmacro %}{% set s %}{{ f(m) }}!{% endset %}{{ s }}", "x"),
            "<«x»>!");
}

TEST(JinjaErrors, NameTheLineAndTheCause) {
  EXPECT_TRUE(stops("\n\n{{ raise_exception('No query.') }}", "line 3: No query."));
  EXPECT_TRUE(stops("{% if 0 %}\n{% elif a.b %}{% endif %}", "line 2: cannot look inside the undefined 'a'"));
  EXPECT_TRUE(stops("{{ 'a' + none }}", "cannot add none to a string"));
  EXPECT_TRUE(is_refused(ErrorKind::kBadModel, "{% if a %}\n{{ b }", "line 2"));
  EXPECT_TRUE(is_refused(ErrorKind::kBadModel, "{% for a in b %}", "expected 'endfor'"));
  EXPECT_TRUE(is_refused(ErrorKind::kBadModel, "a\xFF", "UTF-8"));
}

TEST(JinjaErrors, TellUnsupportedFromWrong) {
  EXPECT_TRUE(is_refused(ErrorKind::kUnsupported, "{% include 'a' %}", "'include'"));
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "'wordwrap'", [] { Template("{{ 1|wordwrap }}").render({}); }));
  EXPECT_EQ(Template("{% if false %}{{ 1|wordwrap }}{% endif %}a").render({}).view(), "a");
}

TEST(JinjaErrors, AreAllThatADamagedTemplateCauses) {
  const std::string sound = read_file(data_path("templates/Qwen3.jinja"), Template::kMaxSourceBytes);
  const Value message =
      Value::dict({{Value::string("role"), Value::string("user")}, {Value::string("content"), Value::string("Hello")}});
  std::mt19937 random(2);
  int rendered = 0;
  constexpr int kTrials = 40;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string source = sound;
    source.replace(random() % source.size(), random() % 4, sound, random() % sound.size(), random() % 4);
    try {
      Template(source).render({{"messages", Value::list({message})}});
      ++rendered;
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find("line "), std::string_view::npos) << error.what();
    }
  }
  EXPECT_GT(rendered, 0);
  EXPECT_LT(rendered, kTrials);
}

TEST(JinjaLimits, BoundTheNestingOfTheSource) {
  for (const std::string& source :
       {repeated("{% if a %}", 200), "{{ " + repeated("(", 200) + repeated(")", 200) + " }}",
        "{{ " + repeated("not ", 200) + "a }}", "{{ " + repeated("-", 200) + "1 }}",
        "{{ a" + repeated(".b", 200) + " }}", "{{ " + repeated("a|f(", 200) + " }}",
        "{{ " + repeated("a if b else ", 200) + "c }}"}) {
    EXPECT_TRUE(is_refused(ErrorKind::kUnsupported, source, "nests deeper")) << source;
  }
  EXPECT_EQ(Template("{{ 0" + repeated(" + 1", 500) + " }}").render({}).view(), "500");
}

TEST(JinjaLimits, BoundRecursion) {
  EXPECT_TRUE(stops("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses deeper"));
}

TEST(JinjaLimits, BoundTheWork) {
  EXPECT_TRUE(stops("{% set r = range(99) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "steps",
                    {.steps = 1000}));
  EXPECT_TRUE(stops("{% set s = 'a' * 999 %}{% for a in range(99) %}{% set t = s|trim %}{% endfor %}", "bytes",
                    {.bytes = 50'000}));
}

TEST(JinjaLimits, BoundWhatATemplateBuilds) {
  const auto grow = [](std::string_view next) {
    return fmt::format("{{% set n = namespace(v='a') %}}{{% for i in range(200) %}}{{% set n.v = {} %}}{{% endfor %}}",
                       next);
  };
  EXPECT_TRUE(stops(grow("n.v + n.v"), "longer than 32 MiB"));
  EXPECT_TRUE(stops(grow("[n.v, n.v]"), "larger than 64 MiB"));
  EXPECT_TRUE(stops(grow("[n.v]"), "nests deeper"));
  EXPECT_TRUE(stops(grow("{'k': n.v}.get"), "nests deeper"));
  EXPECT_TRUE(stops("{{ 'a' * 9999 * 9999999999 }}", "longer than 32 MiB"));
  EXPECT_TRUE(stops("{{ 2 ** 64 }}", "64 bits"));
}

TEST(JinjaLimits, LetANamespaceHoldItself) {
  EXPECT_EQ(Template("{% set n = namespace(a=1) %}{% set n.n = [n] %}{{ n.n[0].n[0].a }}").render({}).view(), "1");
}

}  // namespace
}  // namespace qwick::test
