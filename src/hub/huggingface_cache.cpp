#include "hub/huggingface_cache.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/folders.h"
#include "base/strings/strings.h"
#include "base/strings/text_file.h"
#include "hub/selection.h"
#include "hub/store.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMaxConfigBytes = 64 << 20;

std::optional<fs::path> huggingface_home() {
  if (auto home = path_from_environment("HF_HOME")) return home;
  if (const auto caches = user_cache_folder()) return *caches / "huggingface";
  return std::nullopt;
}

std::optional<fs::path> cache_root() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (auto root = path_from_environment(name)) return root;
  }
  if (const auto home = huggingface_home()) return *home / "hub";
  return std::nullopt;
}

bool is_hex(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::optional<HuggingFaceCache::Model> model_in(const fs::path& snapshot, const HubName& name) {
  FileNames files;
  for (const fs::path& entry : list_files_below(snapshot)) {
    if (fs::is_regular_file(entry)) files.push_back(utf8_of(entry.lexically_relative(snapshot)));
  }
  if (!wants_checkpoint(name, files)) {
    const std::string model = choose_files(name, files).model;
    return {{.path = snapshot / to_path(model), .is_whole = model.ends_with(".gguf") && is_first_choice(name, model)}};
  }
  const auto has = [&](std::string_view file) { return std::ranges::count(files, file) > 0; };
  if (vocabulary_files(files).empty() || !has("tokenizer_config.json") ||
      !std::ranges::all_of(shard_names(snapshot, files), has)) {
    return std::nullopt;
  }
  const bool has_template =
      has("chat_template.jinja") || has("chat_template.json") ||
      read_text_file(snapshot / "tokenizer_config.json", kMaxConfigBytes).find("\"chat_template\"") !=
          std::string::npos;
  return {{.path = snapshot, .is_whole = has_template}};
}

}  // namespace

std::string saved_huggingface_token() {
  constexpr std::uint64_t kMaxTokenBytes = 64 << 10;
  std::optional<fs::path> path = path_from_environment("HF_TOKEN_PATH");
  if (const auto home = huggingface_home(); home && !path) path = *home / "token";
  if (!path || is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  try {
    return std::string(trim_space(read_text_file(*path, kMaxTokenBytes)));
  } catch (const Error& error) {  // Most models need none.
    log_detail(fmt::format("no saved token for Hugging Face: {}", error.what()));
    return "";
  }
}

HuggingFaceCache::HuggingFaceCache(HubName name, std::string_view revision) : name_(std::move(name)) {
  const std::optional<fs::path> root = cache_root();
  if (!root) return;
  std::string flat = name_.repository;
  folder_ = *root / to_path("models--" + flat.replace(flat.find('/'), 1, "--"));
  std::string commit(revision);
  std::ifstream(folder_ / "refs" / to_path(revision)) >> commit;
  if (is_hex(commit)) snapshot_ = folder_ / "snapshots" / to_path(commit);
}

std::optional<HuggingFaceCache::Model> HuggingFaceCache::find_model() const {
  if (snapshot_.empty()) return std::nullopt;
  try {
    return model_in(snapshot_, name_);
  } catch (const std::runtime_error& error) {  // whatever is wrong with another program's cache, the hub can mend
    log_detail(fmt::format("passing over the Hugging Face cache: {}", error.what()));
    return std::nullopt;
  }
}

std::vector<fs::path> HuggingFaceCache::candidates(const RemoteFile& file) const {
  std::vector<fs::path> paths;
  if (!folder_.empty() && is_hex(file.checksum.hex)) paths.push_back(folder_ / "blobs" / to_path(file.checksum.hex));
  if (!snapshot_.empty()) paths.push_back(snapshot_ / to_path(file.path));  // a file system without links has no blobs
  return paths;
}

}  // namespace qwick
