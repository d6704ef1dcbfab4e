#include "engine/pictures.h"

#include <random>

#include "engine/engine.h"
#include "engine/rig.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

constexpr Token kAnnouncement = 2000, kPad = 2001;

// All share the first word of their digest.
void add_picture(Request& request, std::uint32_t name, int rows = 3, int columns = 5) {
  request.prompt.push_back(kAnnouncement);
  const Pixels pixels = {columns * kTokenSide, rows * kTokenSide, {7, 2000 * name, name}};
  request.pictures.push_back({static_cast<int>(request.prompt.size()), std::make_shared<Pixels>(pixels)});
  request.prompt = request.prompt + Tokens(pixels.tokens(), kPad) + Tokens{3};
}

Request about_picture(std::uint32_t name, int max_tokens = 3) {
  Request request = {.prompt = {1, 2}, .max_tokens = max_tokens};
  add_picture(request, name);
  return request;
}

Tokens cold_reply_to(const Request& request) {
  Tokens inputs = request.prompt;
  for (const auto& [first, pixels] : request.pictures) {
    for (int token = 0; token < pixels->tokens(); ++token)
      inputs[first + token] = TokenEncoder::value_of(*pixels, token);
  }
  return cold_reply(inputs, request.max_tokens);
}

TEST(Positions, APictureTakesAsManyAsItsLongerSide) {
  Request request = about_picture(1);
  add_picture(request, 2, 4, 1);
  const std::vector<std::pair<int, Position>> expected = {{2, {2, 2, 2}},     {3, {3, 3, 3}},    {9, {3, 4, 4}},
                                                          {17, {3, 5, 7}},    {18, {8, 8, 8}},   {23, {10, 13, 10}},
                                                          {24, {14, 14, 14}}, {30, {20, 20, 20}}};
  for (const auto& [place, position] : expected) EXPECT_EQ(position_of(place, request.pictures), position) << place;
}

TEST(PictureScheduling, AStreamGetsATokenBetweenAnyTwoPieces) {
  Rig rig({.pages = 16}, {.rows = 16, .sequences = 4});
  const auto talker = rig.add({.prompt = {9}, .max_tokens = 50});
  rig.add(about_picture(1));
  while (rig.encoder.all_pieces < TokenEncoder::kPieces) {
    rig.step();
    ASSERT_EQ(rig.read(*talker).size(), 1);
  }
}

TEST(PictureScheduling, EncodingStopsWithItsRequestAndARetryGoesOnFromThere) {
  Rig rig({.pages = 16, .slots = 4}, {.rows = 16, .sequences = 4});
  const auto first = rig.add(about_picture(1));
  while (rig.encoder.all_pieces < 2) rig.step();
  first->cancel();
  rig.drain();
  EXPECT_EQ(rig.encoder.all_pieces, 2);

  const auto retry = rig.add(about_picture(1)), twin = rig.add(about_picture(1));
  rig.drain();
  EXPECT_EQ(rig.encoder.all_pieces, TokenEncoder::kPieces);
  EXPECT_EQ(rig.read(*retry), cold_reply_to(about_picture(1)));
  EXPECT_EQ(rig.read(*twin), cold_reply_to(about_picture(1)));
}

TEST(PictureScheduling, AnyMixUnderATinyBudgetGetsItsColdAnswers) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    Rig rig({.pages = 9, .slots = seed % 2 == 0 ? 0 : 4}, {.rows = 8 + below(30), .sequences = 3}, below(3));
    std::vector<std::pair<Request, std::shared_ptr<TokenStream>>> asked;
    for (int turn = 0; turn < 20; ++turn) {
      Request request = {.prompt = Tokens(30 * below(2), 1), .max_tokens = 1 + below(60)};
      for (int count = below(3); count >= 0; --count) {
        const int name = 1 + below(4);
        add_picture(request, name, name % 2 == 0 ? 8 : 1);
      }
      request.branch_points = {below(100)};
      asked.emplace_back(request, rig.add(request));
      if (below(5) == 0) asked[below(turn + 1)].second->cancel();
      for (int steps = below(20); steps > 0 && !rig.scheduler.idle(); --steps) rig.step();
    }
    rig.drain();
    ASSERT_TRUE(rig.cache.is_consistent({}));
    for (const auto& [request, stream] : asked) {
      if (stream->cancelled()) continue;
      ASSERT_EQ(rig.read(*stream), cold_reply_to(request)) << "seed " << seed;
    }
  }
}

TEST(PictureScheduling, AFailureEndsOnlyTheRequestsForThatPicture) {
  struct Failing final : PictureEncoder {
    bool has_begun(const Pixels& /*picture*/) const override { return false; }
    bool has_finished(const Pixels& /*picture*/) const override { return false; }
    void advance(const Pixels& /*picture*/) override { throw Error(ErrorKind::kOutOfMemory, "no room"); }
    Batch::Injection injection(int /*token*/) const override { return {}; }
  } encoder;
  TokenMemory memory;
  PrefixCache cache(memory, {.pages = 16});
  Engine engine([&](const Batch& batch) { memory.forward(batch); }, cache,
                {.limits = {.rows = 16, .sequences = 4}, .encoder = &encoder});
  const auto picture = engine.submit(about_picture(1)), text = engine.submit(Request{.prompt = {9}, .max_tokens = 30});
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "no room", [&] { picture->next(std::chrono::hours(1)); }));
  for (const Token token : cold_reply({9}, 30)) ASSERT_EQ(text->next(std::chrono::hours(1))->token, token);
}

}  // namespace
}  // namespace qwick::test
