#include <gtest/gtest.h>

#include <limits>

#include "server/json/field.h"
#include "server/json/json_text.h"
#include "server/refusals.h"

namespace qwick::server {
namespace {

Field parse(std::string_view text) { return Field::parse(text, 100); }

TEST(JsonText, IsValidWhateverTheBytes) {
  EXPECT_EQ(JsonText("a\"\\\n\x01\xE2\x80\xA8").str(), R"("a\"\\\n\u0001\u2028")");
  EXPECT_EQ(JsonText("\xF0\x9Fx\xC3\xA9").str(), "\"\xEF\xBF\xBDx\xC3\xA9\"");
  EXPECT_EQ(JsonText::array({0.0, -1.5, std::numeric_limits<double>::infinity(), 7, true}).str(),
            "[0.0,-1.5,null,7,true]");
}

TEST(JsonText, ObjectsGrowInOrder) {
  JsonText object = JsonText::object();
  object.merge(JsonText::object({{"z", nullptr}})).merge(JsonText::object()).add("a", JsonText::array());
  EXPECT_EQ(object.str(), R"({"z":null,"a":[]})");
}

TEST(Field, KeepsTheOrderOfMembers) {
  EXPECT_EQ(parse(R"({"v": {"z": [1, {"y": 2, "b": 3}], "a": "x"}})")["v"].json(),
            R"({"z":[1,{"y":2,"b":3}],"a":"x"})");
}

TEST(Field, LimitsDepthAndValues) {
  const auto nested = [](size_t lists) { return "{\"a\":" + std::string(lists, '[') + std::string(lists, ']') + "}"; };
  EXPECT_EQ(status_of([&] { parse(nested(63)); }), 200);
  EXPECT_EQ(status_of([&] { parse(nested(64)); }), 400);
  EXPECT_EQ(status_of([] { Field::parse(R"({"a": [1, 2]})", 4); }), 200);
  EXPECT_EQ(status_of([] { Field::parse(R"({"a": [1, 2, 3]})", 4); }), 400);
}

TEST(Field, ReadsWholeNumbersHoweverTheyAreWritten) {
  const Field body = parse(R"({"point": 5.0, "huge": 1e30, "negative": -2, "top": 18446744073709551615})");
  EXPECT_EQ(body["point"].integer(0, 5), 5);
  EXPECT_EQ(body["huge"].count(0), std::numeric_limits<int>::max());
  EXPECT_EQ(body["negative"].bits(), ~std::uint64_t{1});
  EXPECT_EQ(body["top"].bits(), ~std::uint64_t{0});
  EXPECT_EQ(status_of([&] { body["huge"].bits(); }), 400);
}

TEST(Field, FindsWhatNobodyRead) {
  const Field body = parse(R"({"list": [{"a": 1, "b": 2}], "opaque": {"c": 3}, "unset": null, "d": {"e": 4}})");
  EXPECT_TRUE(body["list"].item(0)["a"]);
  body.allow("opaque");
  EXPECT_EQ(body.unread(9), (std::vector<std::string>{"list[0].b", "d"}));
  EXPECT_EQ(body.unread(1).size(), 1U);
}

}  // namespace
}  // namespace qwick::server
