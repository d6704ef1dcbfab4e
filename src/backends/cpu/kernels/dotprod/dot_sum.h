#pragma once

#include "backends/cpu/kernels/neon/block_product.h"
#include "backends/cpu/kernels/neon/raised_sum.h"

namespace qwick::cpu::arm {

// One token's dot products with four rows, by sdot on the lanes of a pair of tokens.
template <class S>
class DotSum {
 public:
  template <class Input>
  QWICK_INLINE void add(bool starts, int8x16_t levels, Input input, int quad, int token) {
    if (starts) raised_ = raised_zero<S>();
    with_constant<S, 0, 3>(token % 2 * 2 + quad % 2, [&](auto lane) {
      raised_ = vdotq_laneq_s32(raised_, levels, input.octets(quad / 2, token / 2), decltype(lane)::value);
    });
  }

  template <class Rows>
  QWICK_INLINE float32x4_t scaled(const Rows& rows, int half) const {
    if constexpr (requires { rows.panel_scale(half); }) return rows.panel_scale(half).times(raised_);
    return (float32x4_t(raised_) - kRaise) * rows.scale(half);
  }

  static constexpr Pass streaming_pass(int tokens) {
    return {.vectors = tokens == 1 ? 4 : tokens == 2 ? 2 : 1, .tokens = tokens};
  }

 private:
  int32x4_t raised_;
};

}  // namespace qwick::cpu::arm
