#include "backends/cuda/tuning.h"

#include <array>

#include "backends/cuda/kernels/product.h"
#include "base/os/process.h"
#include "base/strings/switches.h"

namespace qwick::cuda {
namespace {

constexpr const char* kVariable = "QWICK_CUDA_TUNING";

constexpr std::array<Switch<Tuning>, 12> kSwitches = {{{"graphs", &Tuning::graphs, 0, 1},
                                                       {"overlap", &Tuning::overlap, 0, 1},
                                                       {"chain", &Tuning::chain, 0, 1},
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
  apply_switches<Tuning>(kSwitches, list, kVariable, tuning);
  return tuning;
}

Tuning tuning_of_environment() { return parse_tuning(environment(kVariable).value_or("")); }

}  // namespace qwick::cuda
