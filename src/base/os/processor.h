#pragma once

#include <cstdint>

namespace qwick {

// What both the processor and the operating system support.
struct ProcessorFeatures {
  bool is_intel = false;
  bool avx2 = false;  // with FMA and F16C
  bool avx_vnni = false;
  bool avx512_vnni = false;       // with F, BW, DQ and VL
  bool fast_avx512_bf16 = false;  // with AVX-512 VNNI
  bool dotprod = false;
  bool i8mm = false;  // with dotprod
};

ProcessorFeatures processor_features();

// The hint for the body of a spin loop.
void relax_processor();

// While it lives, this thread rounds denormal results to zero. Decaying recurrent state is full of them, and each can
// cost a hundred cycles.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  std::uint64_t saved_;
};

}  // namespace qwick
