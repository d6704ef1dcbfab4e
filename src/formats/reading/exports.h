#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reading/checkpoint.h"
#include "formats/reading/fields.h"

// What the readers of other engines' exports share. An export is a graph, in which we only look for the parts of a
// model that we know.
namespace qwick {

// Describes, for a message, the model that an export was made from, with its name on the hub if the folder reveals it.
std::string original_model(const std::filesystem::path& folder);

// A file that an export's settings name, which must lie in its folder.
std::filesystem::path file_in(const std::filesystem::path& folder, const Fields& settings, const std::string& key,
                              const std::string& fallback);

// Sets theta and dims from frequencies that are within `relative_error` and 1e-6 of the true ones.
void infer_rope(std::span<const float> frequencies, double relative_error, std::string_view origin, RopeConfig& rope);

// Both check what was found against the spec.
CheckpointTensor exported_matrix(const TensorSpec& spec, RowSource rows, std::string_view origin);
CheckpointTensor exported_vector(const TensorSpec& spec, std::vector<float> values, std::string_view origin);

}  // namespace qwick
