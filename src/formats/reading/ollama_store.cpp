#include "formats/reading/ollama_store.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/os/folders.h"
#include "base/os/places.h"
#include "base/os/process.h"
#include "base/strings/strings.h"
#include "formats/reading/fields.h"
#include "formats/reading/source_files.h"

namespace qwick {
namespace {

// A manifest is manifests/HOST/NAMESPACE/MODEL/TAG.
std::filesystem::path manifests_folder_of(const std::filesystem::path& manifest) {
  return manifest.parent_path().parent_path().parent_path().parent_path();
}

// The last is the store of the service that Ollama's installer sets up.
std::vector<std::filesystem::path> ollama_stores() {
  if (const std::optional<std::string> chosen = environment("OLLAMA_MODELS")) return {to_path(*chosen)};
  std::vector<std::filesystem::path> stores;
  if (const auto home = home_folder()) stores.push_back(*home / ".ollama/models");
  if (const auto home = service_home("ollama")) stores.push_back(*home / ".ollama/models");
  return stores;
}

// Ollama's names ignore case.
std::optional<std::filesystem::path> find_entry(const std::filesystem::path& folder, std::string_view name) {
  std::error_code unreadable;
  for (const std::filesystem::path& entry : list_folder(folder, unreadable)) {
    if (to_lower_case(utf8_of(entry.filename())) == to_lower_case(name)) return entry;
  }
  return std::nullopt;
}

std::filesystem::path blob_of(const Fields& layer, const std::filesystem::path& manifest) {
  constexpr std::string_view kAlgorithm = "sha256:";
  const auto digest = layer.get<std::string>("digest");
  if (!digest.starts_with(kAlgorithm) ||
      digest.find_first_not_of("0123456789abcdef", kAlgorithm.size()) != std::string::npos) {
    layer.reject("digest", "a SHA-256");
  }
  std::filesystem::path blob =
      manifests_folder_of(manifest).parent_path() / "blobs" / to_path("sha256-" + digest.substr(kAlgorithm.size()));
  if (!is_present(blob)) fail(ErrorKind::kBadModel, "{} is missing; pull the model again with Ollama", blob);
  return blob;
}

}  // namespace

std::optional<std::filesystem::path> find_ollama_manifest(std::string_view name) {
  const size_t colon = name.find(':', name.rfind('/') + 1);
  std::vector<std::string_view> steps = split_at(name.substr(0, colon), '/');
  if (steps.size() == 1) steps.insert(steps.begin(), "library");
  if (steps.size() == 2) steps.insert(steps.begin(), "registry.ollama.ai");
  if (steps.size() != 3) return std::nullopt;
  steps.push_back(colon == std::string_view::npos ? "latest" : name.substr(colon + 1));
  for (const std::filesystem::path& store : ollama_stores()) {
    std::optional<std::filesystem::path> path = store / "manifests";
    for (const std::string_view step : steps) path = path ? find_entry(*path, step) : std::nullopt;
    if (path) return path;
  }
  return std::nullopt;
}

bool is_ollama_manifest(const std::filesystem::path& path) {
  const std::filesystem::path manifests = manifests_folder_of(path);
  return manifests.filename() == "manifests" && is_present(manifests.parent_path() / "blobs");
}

OllamaLayers read_ollama_manifest(const std::filesystem::path& path) {
  constexpr std::string_view kPrefix = "application/vnd.ollama.image.";
  OllamaLayers layers = {.name = fmt::format("{}-{}", path.parent_path().filename(), path.filename())};
  for (const Fields& layer : Fields::read(path).objects("layers")) {
    const auto type = layer.get<std::string>("mediaType");
    const std::string_view kind = type.starts_with(kPrefix) ? std::string_view(type).substr(kPrefix.size()) : "";
    if (kind == "model") layers.model = blob_of(layer, path);
    if (kind == "projector") layers.projector = blob_of(layer, path);
    if (kind == "params") layers.parameters = blob_of(layer, path);
    if (kind == "system") layers.system = blob_of(layer, path);
    layers.has_messages |= kind == "messages";
    if (kind == "adapter")
      layer.refuse("mediaType", "qwick merges only PEFT's adapters, so name the adapter's own folder");
  }
  if (layers.model.empty())
    fail(ErrorKind::kUnsupported, "{} lists no GGUF; it may be a cloud model, or one for MLX", path);
  return layers;
}

}  // namespace qwick
