#include "backends/cpu/kernels/dotprod/dot_sum.h"
#include "backends/cpu/kernels/generic/kernel_table.h"
#include "backends/cpu/kernels/neon/lane_panel.h"
#include "backends/cpu/kernels/neon/products.h"

namespace qwick::cpu::dotprod {
namespace {

struct Isa : Vectors128<Isa> {
  static constexpr bool kNarrowSums = false;
  using Products = arm::Products<Isa>;
  template <bool>
  using Sum = arm::DotSum<Isa>;
  template <arm::BlockKind kKind>
  using PanelBlock = arm::LanePanelBlock<Isa, kKind>;

  QWICK_INLINE static I32 dot(I32 sums, U32 codes, U32 inputs) {
    return vdotq_s32(sums, int8x16_t(codes), int8x16_t(inputs));
  }

  static constexpr int kPeakProducts = 16;
  QWICK_INLINE static I32 peak_step(I32 sums) { return vdotq_s32(sums, int8x16_t(sums), vdupq_n_s8(3)); }

  static constexpr arm::Pass streaming_pass(arm::BlockKind /*kind*/, int tokens) {
    return arm::DotSum<Isa>::streaming_pass(tokens);
  }
  // The registers hold 12 integer sums beside 12 float totals.
  static constexpr arm::Pass panel_pass(arm::BlockKind /*kind*/) { return {.vectors = 2, .tokens = kGroupTokens}; }
};

}  // namespace

constinit const Kernels kKernels = kernel_table<Isa>("dotprod");

}  // namespace qwick::cpu::dotprod
