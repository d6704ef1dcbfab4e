#include "backends/cuda/tuning.h"

#include <algorithm>
#include <array>

#include "backends/cuda/kernels/product.h"
#include "base/error.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick::cuda {
namespace {

struct Setting {
  std::string_view name;
  int Tuning::* value;
  int least, most, step = 1;
};

constexpr std::array<Setting, 11> kSettings = {{{"graphs", &Tuning::graphs, 0, 1},
                                                {"overlap", &Tuning::overlap, 0, 1},
                                                {"head_start", &Tuning::head_start, 0, 1000},
                                                {"carveout", &Tuning::carveout, -1, 100},
                                                {"warps", &Tuning::warps, 1, 64},
                                                {"prefetch", &Tuning::prefetch, 0, 256},
                                                {"early_experts", &Tuning::early_experts, 0, 1},
                                                {"small_attention", &Tuning::small_attention, 0, 1},
                                                {"wide_warps", &Tuning::wide_warps, 0, 8, 4},
                                                {"stages", &Tuning::stages, kFewestStages, kMostStages},
                                                {"half_groups", &Tuning::half_groups, 0, 1}}};

}  // namespace

Tuning parse_tuning(std::string_view list) {
  Tuning tuning;
  for (const std::string_view item : split_at(list, ',')) {
    if (item.empty()) continue;
    const std::vector<std::string_view> sides = split_at(item, '=');
    const auto setting = std::ranges::find(kSettings, sides[0], &Setting::name);
    if (setting == kSettings.end()) {
      fail(ErrorKind::kInvalidArgument, "QWICK_CUDA_TUNING has no setting \"{}\"; docs/gpu.md lists them", sides[0]);
    }
    const std::optional<int> value = sides.size() == 2 ? parse_integer<int>(sides[1]) : std::nullopt;
    if (!value || *value < setting->least || *value > setting->most || *value % setting->step != 0) {
      fail(ErrorKind::kInvalidArgument, "QWICK_CUDA_TUNING has \"{}\", and {} goes from {} to {} in steps of {}", item,
           setting->name, setting->least, setting->most, setting->step);
    }
    tuning.*setting->value = *value;
  }
  return tuning;
}

Tuning tuning_of_environment() { return parse_tuning(environment("QWICK_CUDA_TUNING").value_or("")); }

}  // namespace qwick::cuda
