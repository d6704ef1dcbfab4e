#include "backends/khronos/tuning.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "backends/khronos/khronos_backend.h"
#include "backends/khronos/spy.h"
#include "backends/khronos/tested_device.h"
#include "ops/conformance/conformance.h"
#include "ops/conformance/fixture.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

TEST(Tuning, IsChangedByAListAndRefusesAWrongOne) {
  const khronos::Tuning tuning = khronos::choose_tuning({}, "submission_ms=40, compute_queue=0");
  EXPECT_EQ(tuning.submission_ms, 40);
  EXPECT_EQ(tuning.compute_queue, 0);
  EXPECT_EQ(tuning.attention_spans, khronos::Tuning().attention_spans);
  const auto refuses = [](const char* list, const char* words) {
    return fails_with(ErrorKind::kInvalidArgument, words, [&] { khronos::choose_tuning({}, list); });
  };
  EXPECT_TRUE(refuses("speed=1", "QWICK_KHRONOS_TUNING has \"speed=1\", and takes NAME=NUMBER for submission_ms, "));
  for (const char* list : {"compute_queue", "compute_queue=2", "compute_queue=on", "compute_queue=1=1"}) {
    EXPECT_TRUE(refuses(list, "compute_queue takes a number from 0 to 1"));
  }
}

TEST(Tuning, AsksOfADeviceOnlyWhatItHas) {
  using enum khronos::IntegerDot;
  const khronos::DeviceFacts plain,
      card = {.kind = khronos::DeviceKind::kDiscrete, .least_subgroup = 32, .most_subgroup = 64, .integer_dot = kFast};
  EXPECT_TRUE(describe(choose_tuning(card, ""))
                  .ends_with("slices=32,split_rounds=4,staging=0,fusion=1,subgroup_size=32,integer_dot=1"));
  EXPECT_TRUE(
      describe(choose_tuning(card, "subgroup_size=0,integer_dot=0")).ends_with("subgroup_size=0,integer_dot=0"));
  EXPECT_EQ(choose_tuning(card, "subgroup_size=100").subgroup_size, 64);
  EXPECT_TRUE(
      describe(choose_tuning(plain, "subgroup_size=32,integer_dot=1")).ends_with("subgroup_size=0,integer_dot=0"));
  khronos::DeviceFacts intel = {.api = "opencl", .least_subgroup = 8, .most_subgroup = 32};
  EXPECT_EQ(choose_tuning(intel, "").subgroup_size, 0);
  intel.kind = khronos::DeviceKind::kIntegrated;
  EXPECT_EQ(choose_tuning(intel, "").subgroup_size, 16);
  EXPECT_EQ(khronos::choose_tuning({.integer_dot = kEmulated}, "").integer_dot, 0);
}

// The other tests run a software device's defaults. Between them, these two have every switch on its other side.
constexpr const char* kAsOnACard = "slices=64,split_rounds=1,integer_dot=1";
constexpr const char* kPlainest = "staging=1,fusion=0,subgroup_size=0,split_rounds=1";

// Compiling the kernels of every case again would take minutes, so these are the two with the format of q4.
TEST(Tunings, AgreeWithTheReferenceBackEnd) {
  const std::array names = {"mlp_rotated", "mixture_rotated"};
  const std::vector<ConformanceCase> cases = accelerator_cases();
  for (const char* tuning : {kAsOnACard, kPlainest}) {
    for (const char* name : names) {
      const auto test = std::ranges::find(cases, name, &ConformanceCase::name);
      ASSERT_NE(test, cases.end()) << name;
      // The longest of these is three products, with gated results that lie twice as far out.
      EXPECT_LT(test->error_of(*open_tuned(tuning)), 4 * kIntegerInputError) << name << " with " << tuning;
    }
  }
}

// Multiplies the same seven rows in steps of these sizes. There are 72 blocks in a row, so 64 slices take two rounds.
std::vector<float> long_product(Backend& backend, Format format, const std::vector<int>& steps) {
  constexpr int kRows = 41, kColumns = 2304;
  Fixture fixture(backend);
  const Matrix weight = fixture.matrix({format, kRows, kColumns, /*column_scales=*/true});
  const Affine affine = {weight, fixture.vector(kRows, -1, 1)};
  std::mt19937 random(1);  // The fixture's own also draws each step's tokens.
  const Rows in =
      fixture.input(kColumns, [&](int /*column*/) { return static_cast<float>(random() >> 8) * 0x1p-23F - 1; });
  const Rows x = fixture.input(kRows, [](int column) { return 0.01F * static_cast<float>(column); });
  std::vector<float> results;
  for (const int rows : steps) {
    fixture.run({{rows, 0}}, [&] { backend.affine_residual(in, affine, x); });
    results.resize(results.size() + size_t{kRows} * rows);
    backend.download(x, std::span(results).last(size_t{kRows} * rows));
  }
  return results;
}

TEST(Tunings, KeepATokensBitsInAnyShortStep) {
  for (const char* tuning : {kAsOnACard, kPlainest}) {
    EXPECT_EQ(long_product(*open_tuned(tuning), Format::kRotated4, {7}),
              long_product(*open_tuned(tuning), Format::kRotated4, {1, 4, 2}))
        << tuning;
  }
}

// NVIDIA's subgroups have 32 threads, and AMD's and Qualcomm's up to 64 and 128, where lavapipe's have 8 or 16.
TEST(Subgroups, OfARealGpusSizeAgreeWithTheReferenceBackEnd) {
  const khronos::Adapter adapter = tested_adapter(spying_loader());
  if (tested_api() != "opencl" || adapter.facts.most_subgroup > 0) GTEST_SKIP() << "they are emulated on plain OpenCL";
  const auto run = [](Backend& backend) {
    Fixture fixture(backend);
    const Rows in = fixture.input(2304), out = fixture.output(41);
    const Norm norm = {fixture.vector(2304, 0.5, 1.5), 1e-6F};
    const Projection projection = {.weight = fixture.matrix({Format::kRotated4, 41, 2304, /*column_scales=*/true}),
                                   .out = out};
    return fixture.run({{1, 0}}, [&] { backend.norm_linear(in, norm, {&projection, 1}); });
  };
  for (const char* tuning : {"subgroup_size=32,slices=32,integer_dot=1", "subgroup_size=128,slices=64,integer_dot=0"}) {
    khronos::DeviceFacts facts = adapter.facts;
    facts.most_subgroup = khronos::kThreads;
    facts.tuning = choose_tuning(facts, tuning);
    spy = {.emulates_subgroups = true};
    khronos::KhronosBackend backend(adapter.open(facts, {}));
    EXPECT_LT(ConformanceCase{.run = run}.error_of(backend), 2 * kIntegerInputError) << tuning;
    spy = {};
  }
}

TEST(IntegerDot, HasItsStatedPrecisionInEveryQuantisedFormat) {
  if (tested_device()->facts().integer_dot == khronos::IntegerDot::kAbsent) GTEST_SKIP() << "this device has none";
  // PoCL takes a second to compile each, and Vulkan runs the same code for all of them.
  const bool is_pocl = tested_api() == "opencl" && tested_device()->facts().kind == khronos::DeviceKind::kSoftware;
  for (int index = 0; index < kFormatCount; ++index) {
    const auto format = static_cast<Format>(index);
    if (is_float(format) || is_host_only(format) || (is_pocl && index % 3 != 0)) continue;
    const ConformanceCase test = {.run = [&](Backend& backend) { return long_product(backend, format, {7}); }};
    // Column scales, and a rotation, make a block's largest input up to twice as large again.
    const double error = test.error_of(*open_tuned(kAsOnACard));
    EXPECT_LT(error, 2 * kIntegerInputError) << traits(format).name;
    EXPECT_GT(error, kIntegerInputError / 20) << traits(format).name << " did not take the integer kernel";
  }
}

// Spelt out, the dot products would give the same results, and be slower than the floats that they replace.
TEST(IntegerDot, IsTheDriversOwnWhereOpenClCallsItFast) {
  const khronos::Adapter adapter = tested_adapter(spying_loader());
  if (tested_api() != "opencl" || adapter.facts.integer_dot != khronos::IntegerDot::kFast) {
    GTEST_SKIP() << "it needs such a driver";
  }
  spy = {.forbids_plain_dot = true};
  EXPECT_NO_THROW(adapter.open(adapter.facts, {})->pipeline({"add_rows"}));
  spy = {};
}

// Appends 2,040 keys, and then attends in steps of these sizes. Returns the results of all their rows.
std::vector<float> attend_at_depth(Backend& backend, const std::vector<int>& steps) {
  constexpr int kDepth = 2040, kDim = 32;
  backend.configure({.attention = {.layers = 1, .heads = 1, .kv_heads = 1, .head_dim = kDim}}, kDepth);
  const int tokens = kDepth + std::reduce(steps.begin(), steps.end());
  std::vector<PageId> pages(pages_for(tokens));
  std::iota(pages.rbegin(), pages.rend(), 0);
  backend.allocate_cache(pages_for(tokens), 0);
  const AttentionOp op = {.q = backend.add_rows(kDim),
                          .k = backend.add_rows(kDim),
                          .v = backend.add_rows(kDim),
                          .out = backend.add_rows(kDim)};
  RandomTensors random(backend);
  const std::vector<float> values = random.values(size_t{3} * kDim * tokens, -1, 2);
  std::vector<float> results;
  for (int past = 0, step = -1; past < tokens; ++step) {
    const int rows = step < 0 ? kDepth : steps[step];
    for (size_t part = 0; const Rows input : {op.q, op.k, op.v}) {
      backend.upload(std::span(values).subspan(kDim * (part++ * tokens + past), size_t{kDim} * rows), input);
    }
    Batch batch;
    batch.add_text(std::vector<Token>(rows), std::exchange(past, past + rows), pages, kNoSlot);
    backend.begin(batch);
    step < 0 ? backend.append_to_cache(op) : backend.attention(op);
    backend.finish();
    if (step < 0) continue;
    results.resize(results.size() + size_t{kDim} * rows);
    backend.download(op.out, std::span(results).last(size_t{kDim} * rows));
  }
  return results;
}

// With one span for each group, a pass has 2,048 keys in a short step and 128 in a long one.
TEST(AttentionPasses, AgreeWithTheReferenceAndKeepATokensBits) {
  const ConformanceCase test = {.run = [](Backend& backend) { return attend_at_depth(backend, {13, 150, 1}); }};
  EXPECT_LT(test.error_of(*open_tuned("attention_spans=1")), 0x1p-10);
  EXPECT_EQ(attend_at_depth(*open_tuned("attention_spans=1"), {13}),
            attend_at_depth(*open_tuned("attention_spans=1"), {8, 1, 4}));
}

}  // namespace
}  // namespace qwick::test
