#pragma once

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "backends/cpu/isa.h"
#include "base/os/processor.h"

namespace qwick::cpu {
namespace emulated_avx_vnni {
extern const Kernels kKernels;
}
namespace emulated_avx512 {
extern const Kernels kKernels;
extern const Kernels kBf16Kernels;
}  // namespace emulated_avx512
}  // namespace qwick::cpu

namespace qwick::test {

struct NamedKernels {
  std::string name;
  const cpu::Kernels* kernels;

  friend void PrintTo(const NamedKernels& value, std::ostream* out) { *out << value.name; }
};

// Those that this machine runs, and emulations of the rest.
inline std::vector<NamedKernels> all_kernels() {
  std::vector<NamedKernels> all;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) all.push_back({kernels->name, kernels});
#ifdef QWICK_EMULATED_KERNELS
  const ProcessorFeatures features = processor_features();
  if (features.avx2 && !features.avx_vnni) all.push_back({"emulated_avx_vnni", &cpu::emulated_avx_vnni::kKernels});
  if (features.avx2 && !features.avx512_vnni) all.push_back({"emulated_avx512", &cpu::emulated_avx512::kKernels});
  if (features.avx2 && !features.fast_avx512_bf16) {
    all.push_back({"emulated_avx512_bf16", &cpu::emulated_avx512::kBf16Kernels});
  }
#endif
  for (NamedKernels& entry : all) std::ranges::replace(entry.name, '-', '_');
  return all;
}

// The best kernels that keep the inputs of BF16 weights as floats, and so can show the smallest fault in the maths.
inline const cpu::Kernels& precise_kernels() {
  std::vector<const cpu::Kernels*> supported = cpu::supported_kernels();
  if (processor_features().fast_avx512_bf16) supported.pop_back();
  return *supported.back();
}

}  // namespace qwick::test
