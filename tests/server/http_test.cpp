#include <gtest/gtest.h>

#include "server/http/request_reader.h"
#include "server/http/responder.h"
#include "server/refusals.h"

namespace qwick::server::http {
namespace {

using Progress = RequestReader::Progress;

Progress feed(RequestReader& reader, std::string& input, std::string_view bytes) {
  input += bytes;
  const Progress progress = reader.advance(input);
  return progress == Progress::kHasHead ? reader.advance(input) : progress;
}

TEST(RequestReader, ReadsTheSameWhereverTheBytesAreSplit) {
  const std::string head = "POST http://a/v1/a%2Fb%zz?key=1 HTTP/1.1\r\nHost: a\r\nX-Mixed-Case:  b \r\n";
  for (const std::string& text :
       {head + "Content-Length: 5\r\n\r\nhello",
        head + "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n"}) {
    for (size_t split = 1; split < text.size(); ++split) {
      Budget memory(100);
      RequestReader reader(100, memory);
      std::string input;
      ASSERT_EQ(feed(reader, input, text.substr(0, split)), Progress::kNeedsMore);
      ASSERT_EQ(feed(reader, input, text.substr(split) + "GET"), Progress::kComplete);
      EXPECT_EQ(reader.request().path, "/v1/a/b%zz");
      EXPECT_EQ(reader.request().header("x-mixed-case"), "b");
      EXPECT_EQ(reader.request().body, "hello");
      EXPECT_EQ(input, "GET");
    }
  }
}

TEST(RequestReader, ChargesOnlyWhatHasArrived) {
  Budget memory(4);
  {
    RequestReader reader(1000, memory);
    std::string input;
    feed(reader, input, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n\r\nabc");
    EXPECT_EQ(memory.used(), 3U);
    EXPECT_EQ(status_of([&] { feed(reader, input, "de"); }), 429);
  }
  EXPECT_EQ(memory.used(), 0U);
}

TEST(RequestReader, LimitsAHeadOrATrailerThatTricklesIn) {
  const auto status_after = [](std::string_view start) {
    Budget memory(100);
    RequestReader reader(100, memory);
    std::string input;
    feed(reader, input, start);
    return status_of([&] {
      for (size_t sent = 0; sent < 2 * kMaxHeadBytes; sent += 100)
        feed(reader, input, "A: " + std::string(95, 'b') + "\r\n");
    });
  };
  EXPECT_EQ(status_after("GET / HTTP/1.1\r\n"), 431);
  EXPECT_EQ(status_after("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"), 400);
}

TEST(Responder, HoldsMemoryAndPushesBackUntilOutputIsTaken) {
  Budget memory(1);
  int notices = 0;
  Responder responder({.keep_alive = true}, memory, [&] { ++notices; });
  responder.open_stream({});
  responder.write(std::string(1 << 20, 'a'));
  EXPECT_TRUE(responder.is_backed_up());
  EXPECT_EQ(notices, 1);
  {
    const Responder::Output output = responder.take();
    EXPECT_FALSE(output.is_last || responder.is_backed_up());
    EXPECT_EQ(memory.used(), output.bytes.size());
  }
  EXPECT_EQ(memory.used(), 0U);
  responder.write("hello");
  responder.close_stream();
  const Responder::Output rest = responder.take();
  EXPECT_EQ(rest.bytes, "5\r\nhello\r\n0\r\n\r\n");
  EXPECT_TRUE(rest.is_last && rest.keep_alive);
  EXPECT_EQ(notices, 2);
}

}  // namespace
}  // namespace qwick::server::http
