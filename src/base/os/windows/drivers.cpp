#include "base/os/drivers.h"

#include <array>

#include "base/error.h"
#include "base/os/folders.h"
#include "base/os/windows/win32.h"

namespace qwick {
namespace {

// A library's own libraries are looked for beside it, beside the program and in the system's folder. The current folder
// and PATH, where anyone may have put one, are left out.
HMODULE load_library(const std::filesystem::path& name) {
  if (!name.has_parent_path()) return LoadLibraryExW(name.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  return LoadLibraryExW(absolute_path(name).c_str(), nullptr,
                        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
}

// It is an array, because MinGW frees a thread's variables before it runs their destructors.
thread_local std::array<char, 1024> library_failure;

void note_failure(const std::string& text) {
  library_failure[text.copy(library_failure.data(), library_failure.size() - 1)] = 0;
}

}  // namespace

Symbols open_library(const std::vector<std::filesystem::path>& names) {
  for (const std::filesystem::path& name : names) {
    HMODULE library = load_library(name);
    if (library == nullptr) {
      const std::error_code cause = last_error();
      note_failure(fmt::format("{}: {}", name, cause.message()));
      continue;
    }
    return [library, name](const char* symbol) {
      void* address = reinterpret_cast<void*>(GetProcAddress(library, symbol));
      if (address == nullptr) note_failure(fmt::format("{} has no function {}", name, symbol));
      return address;
    };
  }
  return nullptr;
}

std::string describe_library_failure() { return library_failure.data(); }

std::filesystem::path library_file_name(std::string_view name) { return to_path(fmt::format("{}.dll", name)); }

Loader vulkan_loader() { return {{"vulkan-1.dll"}, "install the newest driver from the GPU's maker"}; }

Loader opencl_loader() { return {{"OpenCL.dll"}, "install the newest driver from the GPU's maker"}; }

void require_system_support(OptionalPart part) {
  fail(ErrorKind::kUnsupported, "qwick for Windows has no {}",
       part == OptionalPart::kCuda   ? "CUDA back end; use --backend vulkan, which NVIDIA's driver serves too"
       : part == OptionalPart::kGrpc ? "gRPC, so leave out --grpc-port; the HTTP API does all that it does"
                                     : "Ascend back end, since Huawei's CANN is for Linux");
}

bool has_gpu_node(const std::filesystem::path& /*root*/) { return true; }

}  // namespace qwick
