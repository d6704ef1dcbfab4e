// mtp_probe MODEL q4|q8|bf16 SCRATCH_FOLDER DEPTH < texts > float32 logits of the MTP head, as [place][depth][token].
// A text is a line: the first place to draft from, and then its token ids.

#include <cstdio>
#include <iostream>
#include <iterator>
#include <sstream>

#include "backends/cpu/cpu_backend.h"
#include "models/mtp_reader.h"
#include "models/probe_model.h"
#include "support/probe.h"

namespace qwick::test {
namespace {

void run(const std::vector<std::string>& arguments) {
  ThreadPool pool(1);
  const ModelFile file = convert_for_probe(arguments, pool);
  const size_t depth = std::stoul(arguments.at(4));
  cpu::CpuBackend backend(probe_kernels(), 1);
  MtpReader reader(file, backend, 2048);
  for (std::string line; std::getline(std::cin, line); reader.restart()) {
    std::istringstream words(line);
    const std::vector<Token> numbers(std::istream_iterator<Token>(words), {});
    const std::span tokens = std::span(numbers).subspan(1);
    reader.read(tokens.first(numbers[0]));
    for (size_t place = numbers[0]; place + depth <= tokens.size(); ++place) {
      const std::vector<float> logits = reader.draft(tokens.subspan(place, depth));
      std::fwrite(logits.data(), sizeof(float), logits.size(), stdout);
      reader.read(tokens.subspan(place, 1));
    }
  }
}

}  // namespace
}  // namespace qwick::test

int main(int argc, char** argv) { return qwick::test::run_probe(argc, argv, qwick::test::run); }
