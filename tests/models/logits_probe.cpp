// logits_probe MODEL q4|q8|bf16 SCRATCH_FOLDER STEP_ROWS < token ids > float32 logits of every token, on the CPU.

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <iterator>
#include <map>
#include <numeric>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/isa.h"
#include "base/machine.h"
#include "formats/convert.h"
#include "models/decoder.h"
#include "support/kernels.h"
#include "support/probe.h"

namespace qwick {
namespace {

void write_logits(const ModelFile& file, std::span<const Token> tokens, int threads, int step_rows) {
  cpu::CpuBackend backend(environment("QWICK_ISA") ? cpu::choose_kernels() : test::precise_kernels(), threads);
  const Decoder decoder(file, backend, step_rows);
  std::vector<PageId> pages(pages_for(static_cast<int>(tokens.size())));
  std::iota(pages.begin(), pages.end(), 0);
  backend.allocate_cache(static_cast<int>(pages.size()), 1);

  const size_t vocabulary = file.config().vocabulary_size;
  for (int past = 0; past < std::ssize(tokens); past += step_rows) {
    Batch batch;
    batch.add_text(tokens.subspan(past, std::min<size_t>(step_rows, tokens.size() - past)), past, pages, 0);
    std::vector<float> logits(batch.rows() * vocabulary);
    for (int row = 0; row < batch.rows(); ++row) {
      batch.outputs.push_back({.row = row, .logits = std::span(logits).subspan(row * vocabulary, vocabulary)});
    }
    decoder.forward(batch);
    std::fwrite(logits.data(), sizeof(float), logits.size(), stdout);
  }
}

void run(const std::vector<std::string>& arguments) {
  const std::map<std::string, Quantization> names = {
      {"q4", Quantization::kQ4}, {"q8", Quantization::kQ8}, {"bf16", Quantization::kBf16}};
  const ModelSource source = find_source(arguments.at(1));
  const Quantization quantization = names.at(arguments.at(2));
  const auto converted = std::filesystem::path(arguments.at(3)) / converted_name(source, quantization);
  const int threads = choose_threads(0).value;
  ThreadPool pool(threads);
  convert(source, quantization, converted, pool, nullptr);
  const std::vector<Token> tokens(std::istream_iterator<Token>(std::cin), {});
  write_logits(ModelFile(converted), tokens, threads, std::stoi(arguments.at(4)));
}

}  // namespace
}  // namespace qwick

int main(int argc, char** argv) { return qwick::test::run_probe(argc, argv, qwick::run); }
