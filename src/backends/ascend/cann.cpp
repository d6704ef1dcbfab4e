#include "backends/ascend/cann.h"

#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/os/paths.h"
#include "base/os/process.h"

namespace qwick::ascend {
namespace {

constexpr const char* kWhatToInstall =
    "install the CANN toolkit and its operators for your Atlas series, release 8.5 or later, and source its set_env.sh";

}  // namespace

const Cann& Cann::get() {
  static const Cann cann;
  return cann;
}

// Later releases have split the operators over several libraries.
std::vector<Symbols> Cann::open_libraries() {
  require_system_support(OptionalPart::kAscend);
  const std::filesystem::path folder =
      to_path(environment("ASCEND_HOME_PATH").value_or("/usr/local/Ascend/ascend-toolkit/latest")) / "lib64";
  std::vector<Symbols> libraries;
  for (const char* name : {"libascendcl.so", "libnnopbase.so"}) {
    libraries.push_back(open_library({folder / name, name}));
    if (libraries.back()) continue;
    fail(ErrorKind::kUnsupported, "Huawei's CANN cannot be loaded ({}); {}", describe_library_failure(),
         kWhatToInstall);
  }
  for (const char* name : {"libopapi.so", "libopapi_math.so", "libopapi_nn.so", "libopapi_transformer.so"}) {
    if (Symbols library = open_library({folder / name, name})) libraries.push_back(std::move(library));
  }
  return libraries;
}

AnyFunction Cann::optional(const char* name) const {
  for (const Symbols& library : libraries_) {
    if (void* address = library(name)) return {address};
  }
  return {nullptr};
}

AnyFunction Cann::required(const char* name) const {
  const AnyFunction function = optional(name);
  if (function.address == nullptr) fail(ErrorKind::kUnsupported, "this CANN has no {}; {}", name, kWhatToInstall);
  return function;
}

OperatorEntry Cann::fused(const char* name) const {
  const AnyFunction launch = optional(name), prepare = optional(fmt::format("{}GetWorkspaceSize", name).c_str());
  return {name, launch.address != nullptr ? prepare.address : nullptr, launch};
}

OperatorEntry Cann::plain(const char* name) const {
  return {name, required(fmt::format("{}GetWorkspaceSize", name).c_str()).address, required(name)};
}

}  // namespace qwick::ascend
