#include "backends/cpu/isa.h"

#include <string>

#include "base/error.h"
#include "base/os/process.h"
#include "base/os/processor.h"

namespace qwick::cpu {

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> kernels = {&portable::kKernels};
#if defined(__x86_64__)
  const ProcessorFeatures features = processor_features();
  if (features.avx2) kernels.push_back(&avx2::kKernels);
  if (features.avx_vnni) kernels.push_back(&avx_vnni::kKernels);
  if (features.avx512_vnni) kernels.push_back(&avx512::kKernels);
  if (features.fast_avx512_bf16) kernels.push_back(&avx512::kBf16Kernels);
#elif defined(__aarch64__)
  const ProcessorFeatures features = processor_features();
  kernels.push_back(&neon::kKernels);
  if (features.dotprod) kernels.push_back(&dotprod::kKernels);
  if (features.i8mm) kernels.push_back(&i8mm::kKernels);
#endif
  return kernels;
}

const Kernels& choose_kernels() {
  const std::vector<const Kernels*> supported = supported_kernels();
  const std::optional<std::string> wanted = environment("QWICK_ISA");
  if (!wanted) return *supported.back();
  std::string names;
  for (const Kernels* kernels : supported) {
    if (*wanted == kernels->name) return *kernels;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kernels->name);
  }
  fail(ErrorKind::kUnsupported, "QWICK_ISA is '{}', and this processor can run only: {}", *wanted, names);
}

}  // namespace qwick::cpu
