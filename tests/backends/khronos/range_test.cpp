#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "backends/khronos/khronos_backend.h"
#include "backends/khronos/spy.h"
#include "backends/khronos/tested_device.h"
#include "ops/conformance/conformance.h"
#include "ops/conformance/fixture.h"
#include "quant/half.h"

// Numbers at both ends of a half's range, and beyond it.
namespace qwick::test {
namespace {

bool decodes_every_half(Backend& backend) {
  // Each finite half is the first weight of a row of its own, and the input picks that column out.
  constexpr int kRows = 2 * 0x7C00;
  std::vector<std::byte> tiles(packed_bytes(Format::kF16, kRows, kBlockColumns));
  std::vector<float> expected(kRows), actual(kRows), input(kBlockColumns);
  for (int row = 0; row < kRows; ++row) {
    const auto half = static_cast<std::uint16_t>(row / 2 | (row % 2) << 15);
    std::memcpy(&tiles[row / kTileRows * tile_bytes(Format::kF16, kBlockColumns) + row % kTileRows * sizeof(half)],
                &half, sizeof(half));
    expected[row] = half_to_float(half);
  }
  input[0] = 1;
  backend.configure({}, 1);
  backend.allocate_cache(1, 1);
  const Matrix weight = backend.add_matrix({Format::kF16, kRows, kBlockColumns, tiles.data()});
  const Rows in = backend.add_rows(kBlockColumns), out = backend.add_rows(kRows);
  const PageId page = 0;
  Batch batch;
  batch.add_text(std::vector<Token>(1), 0, {&page, 1}, kNoSlot);
  backend.upload(input, in);
  backend.begin(batch);
  backend.multiply(in, weight, out, 1);
  backend.finish();
  backend.download(out, actual);
  return actual == expected;
}

TEST(Halves, AreDecodedExactlyWhateverTheirSize) {
  for (const char* tuning : {"native_halves=0", "native_halves=1"}) {
    EXPECT_TRUE(decodes_every_half(*open_tuned(tuning))) << tuning;
  }
}

// Many of the nested formats' outer scales are subnormal here, as in real files.
TEST(Halves, OfWeightsAndScalesSurviveADriverThatLosesThem) {
  const khronos::Adapter adapter = tested_adapter(spying_loader());
  const std::shared_ptr<khronos::Device> device = adapter.open(adapter.facts, {});
  spy = {.loses_small_halves = true};
  EXPECT_FALSE(device->keeps_small_halves());
  khronos::KhronosBackend with_halves(device);
  EXPECT_TRUE(decodes_every_half(with_halves));
  for (const Format format : {Format::kNested4, Format::kNested6}) {
    const auto run = [&](Backend& backend) {
      Fixture fixture(backend);
      const Rows in = fixture.input(256), out = fixture.output(16);
      const Matrix weight = fixture.matrix({format, 16, 256});
      return fixture.run({{1, 0}}, [&] { backend.multiply(in, weight, out, 1); });
    };
    khronos::KhronosBackend with_scales(device);
    EXPECT_LT(ConformanceCase{.run = run}.error_of(with_scales), kIntegerInputError) << traits(format).name;
  }
  spy = {};
}

TEST(Halves, OfWeightsAreLeftToADriverThatKeepsThem) {
  if (tested_device()->facts().kind != khronos::DeviceKind::kSoftware) GTEST_SKIP() << "a GPU may flush them";
  const khronos::Adapter adapter = tested_adapter(spying_loader());
  for (const int is_native : {0, 1}) {
    khronos::DeviceFacts facts = adapter.facts;
    facts.tuning.native_halves = is_native;
    const std::shared_ptr<khronos::Device> device = adapter.open(facts, {});
    EXPECT_TRUE(device->keeps_small_halves());
    // The conversion goes wrong only after the probe, so the results show whether the product uses it.
    spy = {.loses_small_halves = true};
    khronos::KhronosBackend backend(device);
    EXPECT_EQ(decodes_every_half(backend), is_native == 0);
    spy = {};
  }
}

// A Qwen3 model's hidden values are known to pass a half's 65,504. These reach millions.
TEST(LargeActivations, AreNotClipped) {
  const auto run = [](Backend& backend) {
    Fixture fixture(backend);
    const Rows in = fixture.input(64, [&](int /*column*/) { return fixture.uniform(-3000, 3000); });
    const Rows x = fixture.residual(64, 1e6F);
    const Matrix up = fixture.matrix({Format::kLinear8, 96, 64});
    const Mlp mlp = {fixture.matrix({Format::kLinear8, 96, 64}), up, fixture.matrix({Format::kLinear8, 64, 96})};
    return fixture.run({{1, 0}, {64, 1}}, [&] { backend.mlp(in, std::nullopt, mlp, x); });
  };
  for (const char* tuning : {"integer_dot=0", "integer_dot=1"}) {
    EXPECT_LT((ConformanceCase{.run = run}.error_of(*open_tuned(tuning))), 0x1p-11) << tuning;
  }
}

}  // namespace
}  // namespace qwick::test
