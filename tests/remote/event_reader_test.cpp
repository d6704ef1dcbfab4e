#include "remote/event_reader.h"

#include <gtest/gtest.h>

namespace qwick::remote {
namespace {

TEST(EventReader, GivesTheSameEventsWhereverTheBytesAreCut) {
  constexpr std::string_view kStream =
      ": keep-alive\n\ndata: one\r\n\r\nevent: x\rdata:two\r\ndata: lines\r\rerror: \"e\"\n\ndata: [DONE]";
  const std::vector<std::string> expected = {"one", "two\nlines", R"({"error":"e"})", "[DONE]"};
  for (size_t cut = 0; cut <= kStream.size(); ++cut) {
    EventReader reader;
    std::vector<std::string> events = reader.push(kStream.substr(0, cut));
    for (const std::string& event : reader.push(kStream.substr(cut))) events.push_back(event);
    for (const std::string& event : reader.finish()) events.push_back(event);
    EXPECT_EQ(events, expected) << "cut at " << cut;
  }
}

}  // namespace
}  // namespace qwick::remote
