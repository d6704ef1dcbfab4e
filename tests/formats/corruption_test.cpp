#include <functional>
#include <random>

#include "formats/fixtures.h"
#include "formats/gguf/file.h"
#include "formats/hf/safetensors.h"
#include "formats/reading/checkpoint.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

// Anything but success or an Error fails these tests: another exception, a crash or a sanitiser's finding.
class Corruption : public SmallAllocations {
 protected:
  static constexpr int kTrials = 300;

  // Calls `use` on copies of `bytes` in which a byte or two of the first `length` have changed.
  static void try_corruptions(const std::string& bytes, size_t length, const std::function<void(std::string&)>& use,
                              int least_errors = kTrials / 10) {
    std::string sound = bytes;
    ASSERT_NO_THROW(use(sound));

    std::mt19937 random(1);
    int errors = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::string corrupt = bytes;
      for (int count = 0; count <= trial % 2; ++count) {
        // Digits keep JSON well-formed, and the extremes make binary fields zero or huge.
        const unsigned choices[] = {0, 0xFF, '0' + static_cast<unsigned>(random() % 10),
                                    static_cast<unsigned>(random())};
        const size_t offset = random() % length;
        corrupt[offset] = static_cast<char>(choices[random() % std::size(choices)]);
      }
      try {
        use(corrupt);
      } catch (const Error&) {
        ++errors;
      }
    }
    EXPECT_GT(errors, least_errors);
  }

  static void read_last_rows(const Checkpoint& checkpoint) {
    for (const CheckpointTensor& tensor : checkpoint.tensors) {
      const TensorSpec& spec = tensor.spec;
      if (!spec.is_matrix()) {
        tensor.read_vector();
      } else if (tensor.rows) {
        std::vector<std::byte> tile(tile_bytes(tensor.format(), spec.columns));
        tensor.rows->open()(spec.rows - 1, 0, tile.data());
      } else if (is_float(tensor.format())) {
        std::vector<float> row(spec.columns);
        tensor.read_floats(spec.rows - 1, row);
      } else {
        std::vector<Block> row(spec.columns / kBlockColumns);
        tensor.read_blocks(spec.rows - 1, row);
      }
    }
  }
};

TEST_F(Corruption, OfASafetensorsHeader) {
  const fs::path model = copy_checkpoint("llama", folder);
  const fs::path path = model / "model.safetensors";
  try_corruptions(contents_of(path), list_safetensors(model).front().offset, [&](const std::string& bytes) {
    write_file(path, bytes);
    read_last_rows(read_hf_checkpoint(model));
  });
}

TEST_F(Corruption, OfAConfig) {
  const fs::path model = copy_checkpoint("qwen3_5_moe", folder);
  const std::string config = merge_json(contents_of(model / "config.json"), R"({"vision_config": null})");
  try_corruptions(config, config.size(), [&](const std::string& bytes) {
    write_file(model / "config.json", bytes);
    read_last_rows(read_hf_checkpoint(model));
  });
}

TEST_F(Corruption, OfAGgufHeader) {
  const fs::path original = checkpoint_path("qwen3_5_moe.gguf");
  try_corruptions(contents_of(original), GgufFile(original).tensors().front().offset, [&](const std::string& bytes) {
    write_file(folder / "model.gguf", bytes);
    read_last_rows(read_gguf_checkpoint(folder / "model.gguf"));
  });
}

TEST_F(Corruption, OfAnExport) {
  for (const fs::path name : {"mnn-qwen2/llm.mnn", "mnn-qwen2/tokenizer.mtok", "mnn-qwen3-symmetric/tokenizer.txt",
                              "onnx-qwen2/model.onnx"}) {
    SCOPED_TRACE(name);
    const fs::path model = folder / name.filename().string();
    fs::copy(data_path("exports") / name.parent_path(), model);
    const std::string sound = contents_of(model / name.filename());
    // Much of these files is of no concern to us, so few changes are errors.
    try_corruptions(
        sound, sound.size(),
        [&](const std::string& bytes) {
          write_file(model / name.filename(), bytes);
          read_last_rows(read_checkpoint(find_source(model)));
        },
        1);
  }
}

TEST_F(Corruption, OfOurOwnFileBehindItsChecksums) {
  const fs::path original = data_path("model_files/v1-q4.qwick");
  const std::string sound = contents_of(original);
  try_corruptions(sound, sound.size() - ModelFile(original).sizes().decoder(), [&](std::string& bytes) {
    reseal(bytes);
    write_file(folder / "model", bytes);
    const ModelFile file(folder / "model");
    file.read_vocabulary();
    for_each_tensor(file.config(), [&](const TensorSpec& spec) {
      std::vector<float> row(spec.columns);
      if (spec.is_matrix()) decode_row(file.matrix(spec.name()), spec.rows - 1, row);
    });
  });
}

}  // namespace
}  // namespace qwick::test
