#include "base/os/drivers.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace qwick {

Symbols open_library(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
      return [library](const char* symbol) { return dlsym(library, symbol); };
    }
  }
  return nullptr;
}

std::string describe_library_failure() {
  const char* cause = dlerror();
  return cause != nullptr ? cause : "";
}

bool has_gpu_node(const std::filesystem::path& root) {
  // These are the device nodes of the kernel's own GPU drivers, and of Arm's, NVIDIA's, Jetson's, Qualcomm's and WSL's.
  constexpr std::array kPrefixes = {"renderD", "mali", "nvidiactl", "nvmap", "kgsl", "dxg"};
  for (const char* folder : {"dev", "dev/dri"}) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(root / folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename().string();
      if (std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); })) return true;
    }
  }
  return false;
}

}  // namespace qwick
