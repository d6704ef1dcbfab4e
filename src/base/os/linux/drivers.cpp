#include "base/os/drivers.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "base/os/folders.h"

namespace qwick {

Symbols open_library(const std::vector<std::filesystem::path>& names) {
  for (const std::filesystem::path& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      return [library](const char* symbol) { return dlsym(library, symbol); };
    }
  }
  return nullptr;
}

std::string describe_library_failure() {
  const char* cause = dlerror();
  return cause != nullptr ? cause : "";
}

std::filesystem::path library_file_name(std::string_view name) { return "lib" + std::string(name) + ".so"; }

Loader vulkan_loader() { return {{"libvulkan.so.1"}, "install the GPU's Vulkan driver, such as mesa-vulkan-drivers"}; }

Loader opencl_loader() {
  return {{"libOpenCL.so.1", "libOpenCL.so", "libmali.so.1", "libmali.so"},
          "install the GPU's OpenCL driver, such as intel-opencl-icd or libmali"};
}

void require_system_support(OptionalPart /*part*/) {}

bool has_gpu_node(const std::filesystem::path& root) {
  // These are the device nodes of the kernel's own GPU drivers, and of Arm's, NVIDIA's, Jetson's, Qualcomm's and WSL's.
  constexpr std::array kPrefixes = {"renderD", "mali", "nvidiactl", "nvmap", "kgsl", "dxg"};
  for (const char* folder : {"dev", "dev/dri"}) {
    std::error_code unreadable;
    for (const std::filesystem::path& entry : list_folder(root / folder, unreadable)) {
      const std::string name = entry.filename();
      if (std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); })) return true;
    }
  }
  return false;
}

}  // namespace qwick
