#include "hub/store.h"

#include "base/error.h"
#include "base/os/folders.h"
#include "base/os/places.h"
#include "base/os/process.h"
#include "base/strings/percent_coding.h"
#include "base/strings/strings.h"

namespace qwick {

std::filesystem::path store_root(const StoreOptions& options) {
  if (!options.folder.empty()) return absolute_path(to_path(options.folder));
  if (const auto home = path_from_environment("QWICK_HOME")) return *home;
  if (const auto local = local_data_folder()) return *local / "qwick";
  if (const auto caches = user_cache_folder()) return *caches / "qwick";
  fail(ErrorKind::kInvalidArgument, "there is no home folder to keep models in; set QWICK_HOME");
}

std::filesystem::path converted_models_folder(const StoreOptions& options) { return store_root(options) / "converted"; }

std::filesystem::path downloaded_models_folder(const StoreOptions& options) { return store_root(options) / "models"; }

std::filesystem::path download_folder(const Site& site, const HubName& name, const StoreOptions& options) {
  return downloaded_models_folder(options) / to_path(site.id) / to_path(name.repository) /
         to_path(revision_folder(site, options.revision));
}

std::string revision_folder(const Site& site, std::string_view revision) {
  constexpr size_t kMaxLength = 80;
  if (revision.empty() || revision == "main" || revision == site.default_revision) return "main";
  // A revision that starts with a dot could be "..", which would climb a level in a URL.
  if (revision.size() > kMaxLength || revision.starts_with('.')) {
    fail(ErrorKind::kInvalidArgument, "\"{}\" is not a branch, tag or commit of up to {} bytes", revision, kMaxLength);
  }
  return '@' + percent_encode(revision);
}

std::optional<std::filesystem::path> user_cache_folder() {
  if (auto caches = path_from_environment("XDG_CACHE_HOME")) return caches;
  if (const auto home = home_folder()) return absolute_path(*home) / ".cache";
  return std::nullopt;
}

std::optional<std::filesystem::path> path_from_environment(const char* name) {
  const std::optional<std::string> path = environment(name);
  return path ? std::optional(absolute_path(with_home_expanded(*path))) : std::nullopt;
}

bool is_switched_on(const char* variable) {
  const std::string value = to_lower_case(environment(variable).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

}  // namespace qwick
