#include "formats/fixtures.h"

#include "base/json/json.h"
#include "base/os/file.h"

namespace qwick::test {

namespace fs = std::filesystem;

fs::path checkpoint_path(std::string_view name) { return data_path("checkpoints") / name; }

fs::path copy_checkpoint(std::string_view name, const TemporaryFolder& folder) {
  fs::copy(checkpoint_path(name), folder / name);
  return folder / name;
}

std::string contents_of(const fs::path& path) { return read_file(path, 16 << 20); }

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

std::string merge_json(std::string_view json, std::string_view patch) {
  Json merged = Json::parse(json);
  merged.merge_patch(Json::parse(patch));
  return merged.dump();
}

void convert_quietly(const fs::path& source, Quantization quantization, const fs::path& destination) {
  ThreadPool pool(1);
  convert(find_source(source), quantization, destination, pool, {});
}

ModelFile open_converted(const fs::path& source, Quantization quantization) {
  const TemporaryFolder folder;
  convert_quietly(source, quantization, folder / "model");
  return ModelFile(folder / "model");  // the mapping outlives the name
}

std::vector<float> values_of(const PackedMatrix& matrix) {
  const size_t columns = matrix.columns;
  std::vector<float> values(matrix.rows * columns);
  for (int row = 0; row < matrix.rows; ++row) decode_row(matrix, row, {&values[row * columns], columns});
  return values;
}

std::vector<float> values_of(const ModelFile& file, const TensorSpec& spec) {
  if (spec.is_matrix()) return values_of(file.matrix(spec.name()));
  const std::span<const float> values = file.vector(spec.name());
  return {values.begin(), values.end()};
}

}  // namespace qwick::test
