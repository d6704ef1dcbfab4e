#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace qwick {

// Looks up a library's function by its name, and returns null if there is none.
using Symbols = std::function<void*(const char* name)>;

// A library's function, which converts to a pointer of whatever type its caller declares.
struct AnyFunction {
  void* address;
  template <class Result, class... Arguments>
  using Pointer = Result (*)(Arguments...);
  template <class Result, class... Arguments>
  operator Pointer<Result, Arguments...>() const {
    return reinterpret_cast<Pointer<Result, Arguments...>>(address);
  }
};

// Opens the first of these libraries that the system has, or returns an empty function. The library stays loaded, since
// drivers leave threads running.
Symbols open_library(const std::vector<std::filesystem::path>& names);
// Says why the calling thread's last attempt to open a library, or to find a function in one, failed.
std::string describe_library_failure();

// Returns "libNAME.so" or "NAME.dll".
std::filesystem::path library_file_name(std::string_view name);

// The library through which a GPU's driver is reached.
struct Loader {
  std::vector<std::filesystem::path> names;  // the usual one first
  std::string_view advice;                   // for a user who has no driver
};
Loader vulkan_loader();
Loader opencl_loader();

// Throws if qwick leaves this part out on this system, however it is built.
enum class OptionalPart { kAscend, kCuda, kGrpc };
void require_system_support(OptionalPart part);

// Whether the kernel shows this process any GPU. Asking a loader would load every driver, and some bring a whole
// compiler. Tests pass a made-up tree as `root`. Windows has no such nodes, and
// there the answer is always yes.
bool has_gpu_node(const std::filesystem::path& root = "/");

}  // namespace qwick
