#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "backends/gpu/open_gpu.h"
#include "backends/khronos/tested_device.h"
#include "backends/vulkan/adapters.h"
#include "ops/conformance/conformance.h"
#include "ops/conformance/fixture.h"
#include "quant/half.h"

// Numbers at both ends of a half's range, and beyond it.
namespace qwick::test {
namespace {

TEST(Halves, AreDecodedExactlyWhateverTheirSize) {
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
  const std::unique_ptr<Backend> backend = open_gpu();
  backend->configure({}, 1);
  backend->allocate_cache(1, 1);
  const Matrix weight = backend->add_matrix({Format::kF16, kRows, kBlockColumns, tiles.data()});
  const Rows in = backend->add_rows(kBlockColumns), out = backend->add_rows(kRows);
  const PageId page = 0;
  Batch batch;
  batch.add_text(std::vector<Token>(1), 0, {&page, 1}, kNoSlot);
  backend->upload(input, in);
  backend->begin(batch);
  backend->multiply(in, weight, out, 1);
  backend->finish();
  backend->download(out, actual);
  EXPECT_TRUE(actual == expected);
}

bool calls_unpack_half(std::string_view spirv) {
  constexpr std::uint32_t kHeaderWords = 5, kOpExtInst = 12, kUnpackHalf2x16 = 62;
  std::vector<std::uint32_t> words(spirv.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), spirv.data(), spirv.size());
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
    if ((words[at] & 0xFFFF) == kOpExtInst && words[at + 4] == kUnpackHalf2x16) return true;
  }
  return false;
}

// No software driver flushes subnormal halves, so only the kernels' code can show that they do not depend on it.
TEST(Halves, AreLeftToTheDriverOnlyInTheCache) {
  for (const EmbeddedFile& kernel : vulkan::embedded_kernels()) {
    EXPECT_EQ(calls_unpack_half(kernel.bytes), kernel.path == "attend") << kernel.path;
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
