#include "backends/khronos/tuning.h"

#include <gtest/gtest.h>

#include <numeric>

#include "backends/khronos/tested_device.h"
#include "ops/conformance/conformance.h"
#include "ops/conformance/random_tensors.h"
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
