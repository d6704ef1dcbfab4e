#include "ops/conformance/conformance.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "backends/gpu/open_gpu.h"
#include "backends/khronos/khronos_backend.h"
#include "backends/khronos/tested_device.h"
#include "models/tiny_model.h"

namespace qwick::test {
namespace {

// The kernels compute in f32, and a software device has the exponentials to show it. So it must meet the CPU's bounds
// too.
TEST(Kernels, AgreeWithTheReferenceBackEnd) {
  const bool is_software = tested_device()->facts().kind == khronos::DeviceKind::kSoftware;
  const std::vector<ConformanceCase> for_cpus = conformance_cases();
  for (const ConformanceCase& test : accelerator_cases()) {
    double for_a_cpu = std::ranges::find(for_cpus, test.name, &ConformanceCase::name)->tolerance;
    // No software device has this by default, but QWICK_KHRONOS_TUNING may ask for it.
    if (tested_device()->facts().tuning.integer_dot != 0) for_a_cpu = std::max(for_a_cpu, kIntegerInputError);
    EXPECT_LE(test.error_of(*open_gpu()), is_software ? std::min(for_a_cpu, test.tolerance) : test.tolerance)
        << test.name;
  }
}

// The device is made to look so slow that every launch is cut into single work groups.
TEST(CutLaunches, GiveTheSameBits) {
  const std::vector<Token> tokens = Expected("qwen3_5_moe").tokens;
  const auto run = [&](Backend& backend) {
    return Feeder(tiny_model("qwen3_5_moe", Quantization::kQ4), backend).run(std::span(tokens).first(53), {50, 3});
  };
  const std::shared_ptr<khronos::Device> device = tuned_device("");
  int readings = 0;
  device->pace().clock = [&] { return 1e6 * ++readings; };
  device->pace().raise(std::vector<khronos::Pace::Usage>(1000, {.has_run = true}), 1e9);
  khronos::KhronosBackend slow(device);
  EXPECT_EQ(run(slow), run(*open_tuned("")));
  EXPECT_GT(readings, 200) << "there are two for each wait";
}

TEST(PagesAndSlots, GiveTheSameBitsOnceCopiedOrSavedAndRestored) {
  const std::unique_ptr<Backend> backend = open_gpu();
  const Decoder decoder(tiny_model("qwen3_5_moe", Quantization::kQ4), *backend, 32, Decoder::Drafts::kAllowed);
  backend->allocate_cache(3, 3);
  const auto step = [&](int past, std::int32_t id) {
    std::vector<Token> tokens(9);
    std::iota(tokens.begin(), tokens.end(), 100 + past);
    std::vector<float> logits(300);
    Batch batch;
    batch.add_text(tokens, past, {&id, 1}, id);
    batch.outputs.push_back({.row = 8, .logits = logits});
    decoder.forward(batch);
    return logits;
  };
  step(0, 0);
  for (const CacheUnit unit : {CacheUnit::kPage, CacheUnit::kSlot}) {
    backend->copy(unit, 0, 1);
    std::vector<std::byte> portion;
    for (size_t offset = 0; offset < backend->bytes(unit); offset += portion.size()) {
      portion.resize(std::min<size_t>(1000, backend->bytes(unit) - offset));  // across the layers' boundaries
      backend->save(unit, 0, offset, portion);
      backend->restore(unit, 2, offset, portion);
    }
  }
  const std::vector<float> expected = step(9, 0);
  EXPECT_EQ(step(9, 1), expected);
  EXPECT_EQ(step(9, 2), expected);
}

}  // namespace
}  // namespace qwick::test
