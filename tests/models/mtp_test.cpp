#include <gtest/gtest.h>

#include <numeric>

#include "backends/cpu/cpu_backend.h"
#include "models/mtp_reader.h"
#include "models/tiny_model.h"
#include "support/kernels.h"

namespace qwick::test {
namespace {

class Mtp : public testing::TestWithParam<NamedKernels> {};

TEST_P(Mtp, DraftsTheSameBitsHoweverTheTextWasReached) {
  const ModelFile& file = tiny_model("qwen3_5_moe", Quantization::kQ4);
  std::vector<Token> tokens(44);
  std::iota(tokens.begin(), tokens.end(), 100);
  cpu::CpuBackend whole_backend(*GetParam().kernels, 1), backend(*GetParam().kernels, 3);
  MtpReader whole(file, whole_backend, 64), in_rounds(file, backend, 64);
  whole.read(std::span(tokens).first(40));
  const std::vector<float> expected = whole.draft(std::span(tokens).subspan(40));

  in_rounds.read(std::span(tokens).first(25));
  for (int done = 25; done < 40; done += 3) {
    in_rounds.draft(std::vector<Token>{tokens[done], 1, 2});
    in_rounds.check(std::vector<Token>{tokens[done], tokens[done + 1], tokens[done + 2], 1, 2}, 2);
  }
  EXPECT_EQ(in_rounds.draft(std::span(tokens).subspan(40)), expected);
  in_rounds.read({});
  EXPECT_EQ(in_rounds.draft(std::span(tokens).subspan(40)), expected);
}

INSTANTIATE_TEST_SUITE_P(Every, Mtp, testing::ValuesIn(all_kernels()), testing::PrintToStringParamName());

}  // namespace
}  // namespace qwick::test
