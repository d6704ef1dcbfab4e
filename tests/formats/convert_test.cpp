#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <algorithm>
#include <cmath>
#include <csignal>
#include <optional>
#include <thread>

#include "base/os/file.h"
#include "formats/fixtures.h"
#include "formats/gguf_builder.h"
#include "support/system.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;
using enum Quantization;

double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  double error = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

// The error of plain rounding: 2^bits steps span a block, whose 32 normal values rarely pass three deviations.
double rounding_error(Format format) { return 6.0 / (1 << traits(format).bits) / std::sqrt(12.0); }

class Convert : public testing::Test {
 protected:
  TemporaryFolder folder;
  fs::path destination = folder / "model";
  ModelSource source = find_source(checkpoint_path("qwen3_5_moe"));
  ThreadPool pool{3};
};

TEST_F(Convert, QuantisesEachMatrixAsItsRoleAsks) {
  const ModelFile exact = open_converted(source.path, kBf16);
  for (const Quantization quantization : {kQ4, kQ8}) {
    const ModelFile file = open_converted(source.path, quantization);
    EXPECT_EQ(file.weights_label(), quantization == kQ4 ? "q4" : "q8");
    for_each_tensor(file.config(), [&](const TensorSpec& spec) {
      SCOPED_TRACE(spec.name());
      if (!spec.is_matrix() || spec.role == TensorRole::kGate) {
        EXPECT_EQ(values_of(file, spec), values_of(exact, spec));
        return;
      }
      const bool rotates = spec.columns % 64 == 0;
      const bool has_five_bits = spec.part.ends_with("k_proj.weight") || spec.part.ends_with("v_proj.weight");
      Format expected = rotates ? Format::kRotated4 : Format::kTable4;
      if (has_five_bits) expected = rotates ? Format::kRotated5 : Format::kLinear5;
      if (spec.role == TensorRole::kTokenTable) expected = Format::kLinear6;
      if (quantization == kQ8 || spec.role == TensorRole::kPrecise) expected = Format::kLinear8;
      if (spec.in_tower) expected = rotates ? Format::kRotated8 : Format::kLinear8;
      const PackedMatrix matrix = file.matrix(spec.name());
      EXPECT_EQ(matrix.format, expected);
      EXPECT_EQ(matrix.column_scales == nullptr, expected == Format::kLinear6 || expected == Format::kLinear8);
      EXPECT_LT(relative_error(values_of(matrix), values_of(exact, spec)), rounding_error(matrix.format));
    });
  }
}

TEST_F(Convert, Bf16KeepsSixteenBitTypesAndNarrowsF32) {
  const auto format_of = [](const char* name) {
    return open_converted(checkpoint_path(name), kBf16).matrix("embed_tokens.weight").format;
  };
  EXPECT_EQ(format_of("llama"), Format::kBf16);
  EXPECT_EQ(format_of("qwen3_yarn"), Format::kF16);
  EXPECT_EQ(format_of("qwen2"), Format::kBf16);
}

TEST_F(Convert, GivesTheSameBytesOnAnyNumberOfThreads) {
  convert(source, kQ4, destination, pool, {});
  convert_quietly(source.path, kQ4, folder / "serial");
  EXPECT_TRUE(contents_of(destination) == contents_of(folder / "serial"));
}

TEST_F(Convert, StreamsAMatrixOfManyRounds) {
  constexpr std::uint64_t kColumns = 512, kRows = 4200;
  const BlockSample sample("Q4_0");
  GgufBuilder model(kColumns);
  model.tensors.erase("output.weight");
  GgufBuilder::Tensor& table = model.tensors["token_embd.weight"] = {.dimensions = {kColumns, kRows}, .type = 2};
  for (size_t i = 0; i < kColumns * kRows; i += sample.values.size()) table.data += sample.bytes;
  write_file(folder / "large.gguf", model.bytes());

  take_largest_allocation();
  const ModelFile file = open_converted(folder / "large.gguf");
  EXPECT_LT(take_largest_allocation(), table.data.size() / 4);
  EXPECT_TRUE(sample.repeats_in(values_of(file.matrix("embed_tokens.weight"))));
}

TEST_F(Convert, ReportsRisingProgressOnTheCallingThread) {
  const std::thread::id caller = std::this_thread::get_id();
  std::vector<std::uint64_t> done;
  std::uint64_t total = 0;
  convert(source, kQ8, destination, pool, [&](const Progress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    done.push_back(progress.done);
    total = progress.total;
  });
  ASSERT_GT(done.size(), 10U);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), total);
  EXPECT_EQ(std::ranges::count(done, total), 1);
  EXPECT_EQ(total, fs::file_size(destination));
}

TEST_F(Convert, LeavesNoFileWhenAWriteFails) {
#ifdef _WIN32
  GTEST_SKIP() << "Windows has no limit on the size of a process's files";
#else
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  const rlimit limit{.rlim_cur = 100'000, .rlim_max = original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  // The limit falls after the file has its size, so that it is a worker's write that fails.
  const auto result = fails_with(ErrorKind::kIo, "cannot write", [&] {
    convert(source, kQ8, destination, pool, [&](const Progress&) { setrlimit(RLIMIT_FSIZE, &limit); });
  });
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(result);
  EXPECT_TRUE(fs::is_empty(folder.path()));
#endif
}

TEST_F(Convert, ReplacesAFileThatWasAlreadyThere) {
  write_file(destination, "damaged");
  convert(source, kQ8, destination, pool, {});
  EXPECT_EQ(ModelFile(destination).weights_label(), "q8");
}

int descriptors_open_on(const fs::path& path) {
  int count = 0;
  std::error_code closed;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) count += fs::equivalent(entry, path, closed);
  return count;
}

TEST_F(Convert, KeepsTheFileThatAnotherWriterFinishesMeanwhile) {
  if (kIsWindows) GTEST_SKIP() << "only /proc shows when the other writer has begun to wait";
  destination.replace_filename(converted_name(source, kQ8));
  std::optional<PartialFile> other(std::in_place, destination, PartialFile::IfAbandoned::kRemove);
  other->file().resize(5);
  std::thread waiter([&] { convert(source, kQ8, destination, pool, {}); });
  while (descriptors_open_on(other->file().path()) < 2) std::this_thread::yield();
  other->commit();
  other.reset();
  waiter.join();
  EXPECT_EQ(fs::file_size(destination), 5U);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace qwick::test
