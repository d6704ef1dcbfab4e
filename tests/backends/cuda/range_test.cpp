#include <gtest/gtest.h>

#include "backends/cuda/open.h"
#include "models/logit_errors.h"
#include "ops/conformance/fixture.h"
#include "ops/reference_backend.h"
#include "support/errors.h"

// Activations beyond the largest half, which is 65,504.
namespace qwick::test {
namespace {

constexpr int kWidth = 64;
// These reach the staged kernel, a narrow one with prepared inputs, and the wide one.
constexpr std::initializer_list<std::array<int, 2>> kEachKernel = {{2, 1}, {9, 0}, {66, 0}};

template <class Run>
double worst_error(const Run& run) {
  return relative_errors(run(*cuda::open_backend()), run(*make_reference_backend()), kWidth).worst_token;
}

class CudaRange : public testing::TestWithParam<Format> {};

// Rows of every size lie side by side, so each must have a gain of its own.
TEST_P(CudaRange, AProductTakesInputsOfAnySize) {
  const auto run = [](Backend& backend) {
    Fixture fixture(backend);
    int row = 0;
    const Rows in = fixture.input(kWidth, [&](int column) {
      constexpr std::array kSizes = {1.0F, 6e4F, 1e7F, 1e30F};
      row += column == 0 ? 1 : 0;
      return fixture.uniform(-1, 1) * kSizes[row % kSizes.size()];
    });
    const Projection projection = {fixture.matrix({GetParam(), kWidth, kWidth}), std::nullopt, fixture.output(kWidth)};
    return fixture.run(kEachKernel, [&] { backend.norm_linear(in, std::nullopt, {&projection, 1}); });
  };
  EXPECT_LT(worst_error(run), 4 * 0x1p-11);
}

// The norm's results exceed a half, and the hidden values are some billions.
TEST_P(CudaRange, AFeedForwardKeepsHugeHiddenValues) {
  for (const bool has_experts : {false, true}) {
    const auto run = [&](Backend& backend) {
      Fixture fixture(backend);
      const Rows x = fixture.residual(kWidth, 1);
      const Norm norm = {fixture.vector(kWidth, 5e4F, 9e4F), 1e-5F};
      const Matrix gate = fixture.matrix({GetParam(), kWidth, kWidth});
      const Mlp mlp = {gate,
                       fixture.matrix({GetParam(), kWidth, kWidth, false, {}, backend.matrix(gate).column_scales}),
                       fixture.matrix({GetParam(), kWidth, kWidth})};
      Mixture mixture = {.router = fixture.matrix({Format::kF32, 1, kWidth}), .experts_per_token = 1};
      mixture.experts = {mlp};
      return fixture.run(kEachKernel,
                         [&] { has_experts ? backend.mixture(x, norm, mixture, x) : backend.mlp(x, norm, mlp, x); });
    };
    EXPECT_LT(worst_error(run), 8 * 0x1p-11) << has_experts;
  }
}

INSTANTIATE_TEST_SUITE_P(PlainAndRotated, CudaRange, testing::Values(Format::kBf16, Format::kRotated4));

TEST(CudaRangeOfMixers, AValueThatTheCacheCannotHoldFailsItsStepAndNoOther) {
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  Fixture fixture(*backend,
                  {.attention = {.layers = 1, .heads = 1, .kv_heads = 1, .head_dim = kWidth, .rotary = {{0.5F}, {0}}}});
  float value = 0;
  const AttentionOp op = {.q = fixture.input(kWidth),
                          .k = fixture.input(kWidth),
                          .v = fixture.input(kWidth, [&](int /*column*/) { return value; }),
                          .out = fixture.output(kWidth)};
  const auto attend = [&](int rows, float to) {
    value = to;
    fixture.restart();
    return fixture.run({{rows, 0}}, [&] { backend->attention(op); }).back();
  };
  for (const int rows : {2, 20}) {
    for (const float bad : {7e4F, -INFINITY, NAN}) {
      EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "beyond 65,504", [&] { attend(rows, bad); })) << bad;
    }
    EXPECT_NEAR(attend(1, 6e4F), 6e4F, 32);
  }
}

TEST(CudaRangeOfMixers, AnOverflowInTheMtpHeadFailsNoStep) {
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  Fixture fixture(*backend,
                  {.attention = {.layers = 2, .heads = 1, .kv_heads = 1, .head_dim = kWidth, .rotary = {{0.5F}, {0}}},
                   .mtp_hidden_width = kWidth});
  AttentionOp op = {.layer = 1,
                    .q = fixture.input(kWidth),
                    .k = fixture.input(kWidth),
                    .v = fixture.input(kWidth, [](int /*column*/) { return NAN; }),
                    .out = fixture.output(kWidth)};
  const auto attend = [&] { return fixture.run({{1, 0}}, [&] { backend->attention(op); }).back(); };
  EXPECT_EQ(attend(), 0);
  op.layer = 0;
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "not a number", attend));
}

// A prompt's DeltaNet keeps its values as halves too.
TEST(CudaRangeOfMixers, ADeltaNetThatOverflowsGivesNoNumber) {
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  const MixerShapes::DeltaNet shape = {
      .layers = 1, .key_heads = 1, .value_heads = 1, .key_dim = 32, .value_dim = 32, .conv_kernel = 4};
  Fixture fixture(*backend, {.delta_net = shape});
  const DeltaNetOp op = {.qkv = fixture.input(shape.channels(), [](int /*column*/) { return 1e6F; }),
                         .z = fixture.input(shape.value_dim),
                         .a = fixture.input(1),
                         .b = fixture.input(1),
                         .conv = fixture.vector(shape.conv_kernel * shape.channels(), 0.5F, 1),
                         .decay_rate = fixture.vector(1, -0.5F, -0.1F),
                         .dt_bias = fixture.vector(1, -1, 1),
                         .norm = fixture.norm(shape.value_dim),
                         .out = fixture.output(shape.value_dim)};
  EXPECT_TRUE(std::isnan(fixture.run({{20, 0}}, [&] { backend->delta_net(op); }).back()));
}

}  // namespace
}  // namespace qwick::test
