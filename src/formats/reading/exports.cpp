#include "formats/reading/exports.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/os/paths.h"
#include "names/export_names.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

double rounded(double value, int digits) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - digits + 1);
  return std::round(value / unit) * unit;
}

}  // namespace

std::string original_model(const fs::path& folder) {
  std::vector<fs::path> clues = {folder};
  try {
    clues.push_back(to_path(Fields::read_if_present(folder / "export_args.json").get_or<std::string>("path", "")));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is only a clue
  }
  return original_model_in(clues);
}

fs::path file_in(const fs::path& folder, const Fields& settings, const std::string& key, const std::string& fallback) {
  const auto name = settings.get_or(key, fallback);
  if (!is_bare_file_name(name)) settings.reject(key, "a file in the same folder");
  return folder / to_path(name);
}

// Published models have a round number as their RoPE theta, so this takes the roundest one that fits the frequencies.
void infer_rope(std::span<const float> frequencies, double relative_error, std::string_view origin, RopeConfig& rope) {
  constexpr int kMostDigits = 7;
  constexpr double kAbsoluteError = 1e-6;  // MNN's exporter keeps six decimals
  const auto pairs = static_cast<int>(std::min<size_t>(frequencies.size(), kMaxHeadDim));
  const auto fits = [&](double theta) {
    for (int i = 0; i < pairs; ++i) {
      const double expected = std::pow(theta, -1.0 * i / pairs);
      if (!(std::abs(frequencies[i] - expected) <= kAbsoluteError + relative_error * expected)) return false;
    }
    return true;
  };
  rope.dims = 2 * pairs;
  for (int digits = 1; digits <= kMostDigits && pairs > 1; ++digits) {
    for (const int i : {pairs / 2, 1}) {
      rope.theta = rounded(std::pow(double{frequencies[i]}, -1.0 * pairs / i), digits);
      if (fits(rope.theta)) return;
    }
  }
  fail(ErrorKind::kUnsupported, "{}: its RoPE frequencies are not those of an unscaled model", origin);
}

CheckpointTensor exported_matrix(const TensorSpec& spec, RowSource rows, std::string_view origin) {
  if (rows.rows != spec.rows || rows.columns != spec.columns) {
    fail(ErrorKind::kBadModel, "{}: {} has the shape [{}, {}], and the rest of the model calls for [{}, {}]", origin,
         spec.name(), rows.rows, rows.columns, spec.rows, spec.columns);
  }
  return {.spec = spec, .rows = std::move(rows)};
}

CheckpointTensor exported_vector(const TensorSpec& spec, std::vector<float> values, std::string_view origin) {
  if (values.size() != spec.size()) {
    fail(ErrorKind::kBadModel, "{}: {} has {} values, and the rest of the model calls for {}", origin, spec.name(),
         values.size(), spec.size());
  }
  const auto is_sound = [&](float value) {
    return std::isfinite(value) && (spec.role != TensorRole::kDecay || value <= 0);
  };
  if (!std::ranges::all_of(values, is_sound))
    fail(ErrorKind::kBadModel, "{}: {} holds an impossible value", origin, spec.name());
  return {.spec = spec, .values = std::move(values)};
}

}  // namespace qwick
