#include "backends/khronos/kernel_cache.h"

#include <algorithm>

#include "backends/khronos/device.h"
#include "base/checksum.h"
#include "base/error.h"
#include "base/sealed_file.h"

namespace qwick::khronos {

// The versions are not part of the file's name, so that a newer entry replaces the older one.
std::filesystem::path KernelCache::path_of(const DeviceFacts& device, const Program& program) const {
  std::string name(program.kernel);
  for (const int value : program.variant.values()) name += fmt::format("-{}", value);
  return folder_ / to_path(fmt::format("{}-{:016x}", device.api, checksum(device.name))) / to_path(name);
}

std::string KernelCache::load(const DeviceFacts& device, const Program& program) const {
  return is_kept() ? read_sealed(path_of(device, program), device.versions).value_or("") : "";
}

void KernelCache::save(const DeviceFacts& device, const Program& program, std::string_view compiled) const {
  if (is_kept()) write_sealed(path_of(device, program), device.versions, compiled);
}

std::string_view source_of(std::string_view name, std::span<const EmbeddedFile> kernels) {
  const auto file = std::ranges::find(kernels, name, &EmbeddedFile::path);
  QWICK_ASSERT(file != kernels.end());
  return file->bytes;
}

std::string version_of(std::span<const EmbeddedFile> kernels) {
  std::string digests;
  for (const EmbeddedFile& kernel : kernels) digests += kernel.digest;
  return fmt::format("{:016x}", checksum(digests));
}

}  // namespace qwick::khronos
