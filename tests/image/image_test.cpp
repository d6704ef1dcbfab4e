// tests/e2e/test_picture_files.py compares the pixels with Pillow's.

#include <gtest/gtest.h>

#include <random>

#include "base/os/file.h"
#include "image/read_pixels.h"
#include "support/errors.h"
#include "support/files.h"

namespace qwick::image {
namespace {

using test::fails_with;

constexpr int kLeast = 1 << 16;
const ReadOptions kOptions = {.max_pixels = 1 << 12, .max_held_bytes = 1 << 20};

std::string picture_file(const std::string& name) { return read_file(test::data_path("pictures") / name, 1 << 20); }

TEST(Fit, GivesTheSizesOfQwensPreprocessor) {
  EXPECT_EQ(fit({1024, 768}, kLeast, 1 << 24), (Size{1024, 768}));
  EXPECT_EQ(fit({336, 368}, kLeast, 1 << 24), (Size{320, 384}));  // 10.5 and 11.5 tokens
  EXPECT_EQ(fit({1, 1}, kLeast, 1 << 24), (Size{256, 256}));
  EXPECT_EQ(fit({600, 9}, kLeast, 1 << 24), (Size{2112, 32}));
  EXPECT_EQ(fit({4032, 3024}, kLeast, 1 << 20), (Size{1152, 864}));
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "at most 200 times", [] { fit({1, 201}, kLeast, 1 << 20); }));
}

TEST(Fit, AlwaysGivesWholeTokensWithinTheBudget) {
  std::mt19937 random(1);
  const auto below = [&](int bits) { return 1 + static_cast<int>(random() % (1U << random() % (bits + 1))); };
  for (int trial = 0; trial < 20000; ++trial) {
    const int width = below(16), most = kTokenPixels + below(22);
    const Size size = fit({width, std::clamp(below(16), (width + 199) / 200, 200 * width)}, below(18), most);
    ASSERT_TRUE(size.width > 0 && size.height > 0 && size.width % kTokenSide == 0 && size.height % kTokenSide == 0);
    ASSERT_LE(size.area(), most);
  }
}

TEST(ReadPixels, TheDigestTellsPixelsAndShapesApart) {
  const auto digest = [](const char* name, Size size) {
    return read_pixels(picture_file(name), {.max_pixels = 1 << 20, .size = size}).digest;
  };
  EXPECT_EQ(digest("wide.png", {64, 32}), digest("wide.png", {64, 32}));
  EXPECT_NE(digest("wide.png", {64, 32}), digest("tall.png", {64, 32}));
  EXPECT_NE(digest("white.png", {64, 32}), digest("white.png", {32, 64}));
}

TEST(ReadPixels, WhatIsDecodedWholeMustFitItsAllowance) {
  for (const char* name : {"progressive.jpg", "alpha.webp"}) {
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "memory budget",
                           [&] { read_pixels(picture_file(name), {.max_pixels = 1 << 12, .max_held_bytes = 999}); }));
  }
  EXPECT_EQ(read_pixels(picture_file("turned.jpg"), {.max_pixels = 1 << 12, .max_held_bytes = 0}).height, 64);
}

class EachType : public testing::TestWithParam<const char*> {};

TEST_P(EachType, CanBeGivenUp) {
  ReadOptions options = kOptions;
  options.on_progress = [] { throw Error(ErrorKind::kIo, "enough"); };
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "enough", [&] { read_pixels(picture_file(GetParam()), options); }));
}

TEST_P(EachType, IsRefusedIfCutShort) {
  const std::string file = picture_file(GetParam());
  for (const size_t size : {size_t{20}, file.size() / 2, file.size() * 9 / 10}) {
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "cannot be read", [&] {
      read_pixels(file.substr(0, size), kOptions);
    })) << size;
  }
}

TEST_P(EachType, GivesPixelsOrAnErrorIfDamaged) {
  const std::string file = picture_file(GetParam());
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = file;
    damaged[random() % (trial % 2 == 0 ? file.size() : 200)] = static_cast<char>(random());
    try {
      const Pixels pixels = read_pixels(damaged, kOptions);
      ASSERT_EQ(std::ssize(pixels.rgb), 3 * kTokenPixels * pixels.tokens());
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kInvalidArgument);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, EachType, testing::Values("tall.png", "turned.jpg", "progressive.jpg", "alpha.webp"));

}  // namespace
}  // namespace qwick::image
