// picture_probe MODEL bf16|q8 PICTURE PICTURE > FLOATS: the logits at the end of a question about two pictures.
// Like the other probes, it rounds inputs to BF16 only if QWICK_ISA asks for such kernels.

#include <cstdlib>
#include <iostream>

#include "api/picture_question.h"
#include "base/os/process.h"
#include "support/kernels.h"
#include "support/probe.h"

namespace qwick::test {
namespace {

void run(const std::vector<std::string>& arguments) {
  qwick::set_if_absent("QWICK_ISA", std::string(precise_kernels().name).c_str());
  Model model({.model = arguments.at(1),
               .quantization = arguments.at(2) == "q8" ? Quantization::kQ8 : Quantization::kBf16,
               .backend = "cpu"});
  const Logits logits = model.chat_logits(picture_question(model, arguments.at(3), arguments.at(4)), kScoredTokens);
  std::cout.write(reinterpret_cast<const char*>(logits.values.data()), sizeof(float) * std::ssize(logits.values));
}

}  // namespace
}  // namespace qwick::test

int main(int argc, char** argv) { return qwick::test::run_probe(argc, argv, qwick::test::run); }
