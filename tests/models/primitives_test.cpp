#include <gtest/gtest.h>

#include "backends/cpu/cpu_backend.h"
#include "models/logit_errors.h"
#include "models/mtp_reader.h"
#include "ops/conformance/conformance.h"
#include "support/kernels.h"
#include "support/primitives_only.h"

namespace qwick::test {
namespace {

PrimitivesOnly on_the_cpus_primitives() {
  return PrimitivesOnly(std::make_unique<cpu::CpuBackend>(precise_kernels(), 2));
}

TEST(OnlyPrimitives, PassTheConformanceSuite) {
  for (const ConformanceCase& test : conformance_cases()) {
    PrimitivesOnly backend = on_the_cpus_primitives();
    EXPECT_LE(test.error_of(backend), test.tolerance) << test.name;
  }
}

TEST(OnlyPrimitives, RunEveryTinyModelAsTransformersDoes) {
  for (const std::string& name : kCheckpoints) {
    const ModelFile& file = tiny_model(name, Quantization::kBf16);
    const Expected expected(name);
    PrimitivesOnly backend = on_the_cpus_primitives();
    const std::vector<float> logits = Feeder(file, backend).run(expected.tokens, kChunks);
    EXPECT_LT(relative_errors(logits, expected).bounded_for(file), halves_limit(file)) << name;
  }
}

TEST(OnlyPrimitives, CheckDraftsWithoutChangingABit) {
  const ModelFile& file = tiny_model("qwen3_5_moe", Quantization::kQ4);
  const std::vector<Token> text = {5, 17, 200, 9, 41, 41, 7, 120, 33};
  const std::span tokens(text);
  PrimitivesOnly first = on_the_cpus_primitives(), second = on_the_cpus_primitives();
  MtpReader plain(file, first, 32), in_rounds(file, second, 32);
  plain.read(tokens.first(7));
  in_rounds.read(tokens.first(3));
  in_rounds.check(std::vector<Token>{text[3], text[4], 99, 98}, 1);
  in_rounds.check(std::vector<Token>{text[5], text[6], 97}, 1);
  EXPECT_EQ(in_rounds.draft(tokens.subspan(7)), plain.draft(tokens.subspan(7)));
}

}  // namespace
}  // namespace qwick::test
