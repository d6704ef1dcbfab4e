#include "hub/store.h"

#include "base/error.h"
#include "base/machine.h"

namespace qwick {

std::filesystem::path store_root() {
  if (const auto home = path_from_environment("QWICK_HOME")) return *home;
  if (const auto caches = user_cache_folder()) return *caches / "qwick";
  fail(ErrorKind::kInvalidArgument, "there is no home folder to keep models in; set QWICK_HOME");
}

std::filesystem::path converted_models_folder() { return store_root() / "converted"; }

std::filesystem::path downloaded_models_folder() { return store_root() / "models"; }

std::optional<std::filesystem::path> user_cache_folder() {
  if (auto caches = path_from_environment("XDG_CACHE_HOME")) return caches;
  if (const auto home = path_from_environment("HOME")) return *home / ".cache";
  return std::nullopt;
}

std::optional<std::filesystem::path> path_from_environment(const char* name) {
  std::optional<std::string> path = environment(name);
  if (!path) return std::nullopt;
  if (const auto home = environment("HOME"); home && path->starts_with("~/")) path->replace(0, 1, *home);
  return std::filesystem::absolute(*path);
}

}  // namespace qwick
