#include "quant/half.h"

#include <gtest/gtest.h>

#include <cmath>

namespace qwick {
namespace {

TEST(Half, KnownValues) {
  EXPECT_EQ(half_to_float(0x3C00), 1);
  EXPECT_EQ(half_to_float(0xC100), -2.5F);
  EXPECT_EQ(half_to_float(0x7BFF), 65504);
  EXPECT_EQ(half_to_float(0x0001), 0x1p-24F);
  EXPECT_TRUE(std::isinf(half_to_float(0x7C00)));
  EXPECT_TRUE(std::isnan(half_to_float(0x7E00)));
  EXPECT_EQ(float_to_half(65520), 0x7C00);
  EXPECT_EQ(float_to_half(-1e9F), 0xFC00);
}

TEST(Half, EveryValueSurvivesAndMidpointsRoundToEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float value = half_to_float(bits), middle = (value + half_to_float(bits + 1)) / 2;
    ASSERT_EQ(float_to_half(value), bits);
    ASSERT_EQ(float_to_half(-value), bits | 0x8000);
    ASSERT_EQ(float_to_half(middle), bits + bits % 2);
    ASSERT_EQ(float_to_half(std::nextafter(middle, 1e9F)), bits + 1);
  }
}

TEST(Bf16, RoundsToNearestEven) {
  EXPECT_EQ(float_to_bf16(1 + 0x1p-8F), 0x3F80);
  EXPECT_EQ(float_to_bf16(1 + 0x3p-8F), 0x3F82);
  EXPECT_EQ(bf16_to_float(float_to_bf16(-3.5F)), -3.5F);
  EXPECT_TRUE(std::isnan(bf16_to_float(float_to_bf16(std::nanf("")))));
}

}  // namespace
}  // namespace qwick
