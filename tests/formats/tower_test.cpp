#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/os/file.h"
#include "formats/convert/convert.h"
#include "support/files.h"

namespace qwick::test {
namespace {

std::vector<CheckpointTensor> tower_of(const std::filesystem::path& model) {
  std::vector<CheckpointTensor> tensors = read_checkpoint(find_source(model)).tensors;
  std::erase_if(tensors, [](const CheckpointTensor& tensor) { return !tensor.spec.in_tower; });
  return tensors;
}

std::vector<float> values_of(const CheckpointTensor& tensor) {
  if (!tensor.spec.is_matrix()) return tensor.read_vector();
  std::vector<float> values(tensor.spec.size());
  tensor.read_floats(0, values);
  return values;
}

TEST(Tower, EachSourceGivesTheCheckpointsTensors) {
  const std::vector<CheckpointTensor> expected = tower_of(data_path("checkpoints/qwen3_vl"));
  ASSERT_EQ(expected.size(), 3 + 3 * 16 + 3 * 6);
  for (const auto& [source, share] : {std::pair{"checkpoints/qwen3_vl.gguf", 0.0F},
                                      {"exports/mnn-qwen3_vl", 0.01F},
                                      {"exports/mnn-qwen3_vl-older", 0.01F}}) {
    const std::vector<CheckpointTensor> actual = tower_of(data_path(source));
    ASSERT_EQ(actual.size(), expected.size()) << source;
    for (size_t index = 0; index < expected.size(); ++index) {
      const std::vector<float> wanted = values_of(expected[index]);
      const float allowed = share * std::ranges::max(wanted);
      EXPECT_TRUE(std::ranges::equal(values_of(actual[index]), wanted,
                                     [&](float a, float b) { return std::abs(a - b) <= allowed; }))
          << source << ": " << expected[index].spec.name();
    }
  }
}

TEST(Tower, ADamagedOneIsLeftOutAndTheTextRemains) {
  const TemporaryFolder folder;
  ThreadPool pool(1);
  std::filesystem::copy(data_path("checkpoints/qwen3_5.gguf"), folder.path());
  const std::string sound = read_file(data_path("checkpoints/mmproj-qwen3_5-BF16.gguf"), 1 << 20);
  std::string not_numbers = sound;
  not_numbers.replace(sound.size() / 2, 64, 64, '\xFF');
  for (const std::string& tower : {sound, not_numbers, sound.substr(0, sound.size() / 2), std::string("junk")}) {
    write_file(folder / "mmproj-F16.gguf", tower);
    convert(find_source(folder / "qwen3_5.gguf"), Quantization::kAsStored, folder / "model.qwick", pool, nullptr);
    const ModelFile file(folder / "model.qwick");
    EXPECT_EQ(file.config().vision.has_value(), tower == sound);
  }
}

}  // namespace
}  // namespace qwick::test
