#include "backends/onnxruntime/library.h"

#include <algorithm>
#include <vector>

#include "base/os/drivers.h"
#include "base/os/paths.h"
#include "base/os/places.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick::onnxruntime {
namespace {

namespace fs = std::filesystem;

constexpr int kApiVersion = 17;  // of release 1.17
constexpr const char* kHowToInstall = "run `pip install --upgrade onnxruntime`, or name its library in ORT_DYLIB_PATH";

std::vector<fs::path> list_candidates() {
  if (const std::optional<std::string> given = environment("ORT_DYLIB_PATH")) return {to_path(*given)};
  const fs::path name = library_file_name("onnxruntime");
  for (const fs::path& folder : python_package_folders()) {
    std::vector<fs::path> found = entries_named(folder / "onnxruntime" / "capi", utf8_of(name));
    if (!found.empty()) return {found[0].lexically_normal()};
  }
  return {with_suffix(name, ".1"), name};
}

}  // namespace

const Library& Library::get() {
  static const Library library;
  return library;
}

Library::Opened Library::open() {
  // The official builds report to Microsoft as they start, which is before the API could stop them.
  if (qwick::environment("ORT_DISABLE_TELEMETRY") != "1") set_environment("ORT_DISABLE_TELEMETRY", "1");
  struct Entry {
    void* const* (*functions)(std::uint32_t version);
    const char* (*version)();
  };
  for (const fs::path& path : list_candidates()) {
    const Symbols symbols = open_library({path});
    void* get_entry = symbols ? symbols("OrtGetApiBase") : nullptr;
    if (get_entry == nullptr) continue;
    const Entry& entry = *reinterpret_cast<const Entry* (*)()>(get_entry)();
    const std::string version = entry.version();
    // A release that is asked for a later table complains on standard error, so its version is read first.
    const std::vector<std::string_view> numbers = split_at(version, '.');
    const bool is_old = numbers.size() > 1 && numbers[0] == "1" && parse_integer<int>(numbers[1]) < kApiVersion;
    if (void* const* functions = is_old ? nullptr : entry.functions(kApiVersion)) return {path, version, functions};
    fail(ErrorKind::kUnsupported, "{} is ONNX Runtime {}, and qwick needs 1.{} or later; {}", path, version,
         kApiVersion, kHowToInstall);
  }
  fail(ErrorKind::kUnsupported, "ONNX Runtime cannot be loaded ({}); {}", describe_library_failure(), kHowToInstall);
}

Library::Library() {
  // Its log would only repeat the errors that its functions return.
  constexpr int kOnlyFatalErrors = 4, kPlainAllocator = 0, kDefaultUse = 0;
  check(create_environment(kOnlyFatalErrors, "qwick", &environment), ErrorKind::kUnsupported, "start");
  check(disable_telemetry(environment), ErrorKind::kUnsupported, "turn off its telemetry");
  check(describe_host_memory(kPlainAllocator, kDefaultUse, &host_memory), ErrorKind::kUnsupported, "start");
}

void Library::check(Status status, ErrorKind kind, std::string_view action, std::string_view remedy) const {
  if (status == nullptr) return;
  const Owned owned(status, release_status);
  constexpr size_t kMostBytes = 600;
  std::string cause(trim_space(std::string_view(error_message(status)).substr(0, kMostBytes)));
  std::ranges::replace_if(cause, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, ' ');
  fail(kind, "ONNX Runtime {} cannot {} ({}){}{}", version(), action, cause, remedy.empty() ? "" : "; ", remedy);
}

}  // namespace qwick::onnxruntime
