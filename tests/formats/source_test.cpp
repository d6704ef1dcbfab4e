#include <chrono>

#include "formats/fixtures.h"
#include "support/system.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;
using enum ErrorKind;

std::string name_of(const fs::path& path, Quantization quantization = Quantization::kQ4) {
  return converted_name(find_source(path), quantization);
}

TEST(Source, IsTheSameFolderHoweverItIsNamed) {
  const fs::path model = fs::canonical(checkpoint_path("llama"));
  for (const fs::path& path : {model, model / "", model / "config.json", fs::relative(model)}) {
    const ModelSource source = find_source(path);
    EXPECT_EQ(source.kind, ModelSource::Kind::kSafetensors);
    EXPECT_EQ(source.path, model);
  }
}

TEST(Source, KnowsAGgufByItsContents) {
  const TemporaryFolder folder;
  write_file(folder / "sha256-0123", "GGUF");
  EXPECT_EQ(find_source(folder / "sha256-0123").kind, ModelSource::Kind::kGguf);
}

TEST(Source, TakesItsNameFromACacheOfLinks) {
  if (kIsWindows) GTEST_SKIP() << "the C++ library makes no symbolic links on Windows";
  const TemporaryFolder folder;
  const std::string commit(40, 'c');
  const fs::path snapshot = folder / "models--Qwen--Qwen3.5-0.8B/snapshots" / commit;
  write_file(folder / "blob", "{}");
  fs::create_directories(snapshot);
  fs::create_symlink(folder / "blob", snapshot / "config.json");
  EXPECT_TRUE(name_of(snapshot / "config.json").starts_with("Qwen3.5-0.8B-q4-v1-"));

  write_file(folder / "Qwen3-4B/main/config.json", "{}");
  EXPECT_TRUE(name_of(folder / "Qwen3-4B/main").starts_with("Qwen3-4B-q4-v1-"));
}

TEST(Source, ExplainsAWrongPath) {
  const TemporaryFolder folder;
  const auto fails = [&](ErrorKind kind, std::string_view words, std::string_view name) {
    return fails_with(kind, words, [&] { find_source(folder / name); });
  };
  EXPECT_TRUE(fails(kNotFound, "absent", "absent"));
  EXPECT_TRUE(fails(kNotFound, "no config.json", ""));
  write_file(folder / "page.gguf", "<html>");
  EXPECT_TRUE(fails(kNotFound, "name the file itself", ""));
  EXPECT_TRUE(fails(kBadModel, "does not begin as a GGUF", "page.gguf"));
  write_file(folder / "pointer.gguf", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(fails(kBadModel, "git lfs pull", "pointer.gguf"));
  write_file(folder / "notes.txt", "");
  EXPECT_TRUE(fails(kUnsupported, "is not a model", "notes.txt"));
}

TEST(ConvertedName, ChangesWithWhatTheConversionDependsOn) {
  const TemporaryFolder folder;
  const fs::path model = copy_checkpoint("llama", folder);
  const fs::path weights = model / "model.safetensors";
  const std::string name = name_of(model);
  EXPECT_NE(name_of(model, Quantization::kQ8), name);

  write_file(model / "README.md", "irrelevant");
  write_file(model / "results.json", "{}");
  EXPECT_EQ(name_of(model), name);

  const auto written = fs::last_write_time(weights);
  fs::last_write_time(weights, written + std::chrono::seconds(2));
  EXPECT_NE(name_of(model), name);

  fs::resize_file(weights, 1);
  fs::last_write_time(weights, written);
  EXPECT_NE(name_of(model), name);
}

TEST(ConvertedName, IgnoresTheQuantisationForAGguf) {
  const fs::path model = checkpoint_path("llama.gguf");
  EXPECT_TRUE(name_of(model).starts_with("llama-gguf-v1-"));
  EXPECT_EQ(name_of(model), name_of(model, Quantization::kBf16));
}

}  // namespace
}  // namespace qwick::test
