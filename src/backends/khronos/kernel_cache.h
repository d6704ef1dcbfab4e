#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "backends/khronos/programs.h"
#include "base/embedded_file.h"

namespace qwick::khronos {

struct DeviceFacts;

// Caches what a driver has compiled, with a file for each device and program. It only saves time, so it never throws.
class KernelCache {
 public:
  KernelCache() = default;  // keeps nothing
  explicit KernelCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Returns an empty string unless the entry is intact and from exactly these versions, since drivers crash on anything
  // else.
  std::string load(const DeviceFacts& device, const Program& program) const;
  void save(const DeviceFacts& device, const Program& program, std::string_view compiled) const;
  bool is_kept() const { return !folder_.empty(); }

 private:
  std::filesystem::path path_of(const DeviceFacts& device, const Program& program) const;

  std::filesystem::path folder_;
};

std::string_view source_of(std::string_view name, std::span<const EmbeddedFile> kernels);
// Returns a version string that changes whenever any of the kernels does.
std::string version_of(std::span<const EmbeddedFile> kernels);

}  // namespace qwick::khronos
