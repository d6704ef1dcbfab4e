#include "api/load/named_files.h"

#include <utility>

#include "api/load/model_check.h"
#include "base/os/folders.h"
#include "base/os/paths.h"
#include "formats/convert/convert.h"
#include "formats/hf/quantized_scheme.h"
#include "formats/onnx/export.h"
#include "formats/reading/source.h"
#include "formats/reading/source_files.h"
#include "hub/provenance.h"
#include "hub/store.h"
#include "names/checkpoint_names.h"
#include "names/export_names.h"
#include "names/model_names.h"

namespace qwick {

std::filesystem::path local_path_of(const std::string& name) {
  std::filesystem::path path = to_path(name);
  return is_present(path) ? path : find_ollama_manifest(name).value_or(path);
}

std::string resolve_name(const std::string& name, const StoreOptions& store) {
  if (is_present(local_path_of(name))) return name;
  if (std::optional<std::string> on_hub = hub_name_for(name)) {
    log_detail(fmt::format("{} is taken to mean {}", name, *on_hub));
    return *on_hub;
  }
  if (name.find('/') != std::string::npos) return name;
  std::vector<std::filesystem::path> found;
  std::error_code unreadable;
  for (const std::filesystem::path& entry : list_folder(converted_models_folder(store), unreadable)) {
    const std::optional<ConvertedName> converted = parse_converted_name(entry);
    if (converted && converted->model == name && entry.extension() == ".qwick") found.push_back(entry);
  }
  if (found.size() > 1) {
    fail(ErrorKind::kInvalidArgument, "the store has {} models called {}; give the path of the one that you mean",
         found.size(), name);
  }
  return found.empty() ? name : utf8_of(found[0]);
}

// Unsloth trains on a copy in four bits, and itself merges into the original, whose name lacks the ending.
std::string base_model_of(const ModelSource& adapter) {
  std::string name = adapter.base_name;
  for (const std::string_view ending : {"-unsloth-bnb-4bit", "-bnb-4bit"}) {
    if (means_a_download(name) && name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  if (means_a_download(name) || is_present(to_path(name))) return name;
  fail(ErrorKind::kNotFound,
       "the adapter's base, {}, is not on this machine; correct base_model_name_or_path in {}, or if that is a "
       "download, in a copy from `qwick pull --local-dir`",
       name, adapter.path / kAdapterConfig);
}

void refuse_base(const std::string& name) {
  fail(ErrorKind::kUnsupported,
       "the adapter's base, {}, is not an unquantised checkpoint; name the BF16 model in base_model_name_or_path",
       name);
}

ModelSource source_of(const NamedFiles& files, const std::optional<FitChecks>& fit) {
  ModelSource source = find_source(files.path);
  if (source.base_name.empty()) return source;
  const std::string name = base_model_of(source);
  FitChecks checks = fit.value_or(FitChecks{});
  checks.size = [&](const PendingDownload& download) {
    if (download.config.empty() || read_quantized_scheme(download.config)) refuse_base(name);
    if (fit) fit->size(download);
  };
  const ModelSource base = find_source(find_files(name, files.request.store, files.request.on_progress, checks).path);
  if (!base.fixed_weights.empty() || !base.base_name.empty()) refuse_base(name);
  source.base = base.path;
  return source;
}

#ifdef QWICK_HUB

namespace {

std::vector<std::filesystem::path> files_of_model(const std::filesystem::path& model) {
  try {
    SourceFiles files = list_files(find_source(model));
    files.required.insert(files.required.end(), files.optional.begin(), files.optional.end());
    return files.required;
  } catch (const UnimportedExport&) {
    std::vector<std::filesystem::path> paths;
    const onnx::Export whole = onnx::read_export(onnx::find_graph(model).value_or(model));
    paths.reserve(whole.files.size());
    for (const std::shared_ptr<const File>& file : whole.files) paths.push_back(file->path());
    return paths;
  }
}

// Returns no files if the model is too damaged to list them. The caller reports that error when it reads the model.
std::vector<std::filesystem::path> files_to_read(const std::filesystem::path& model) {
  try {
    return files_of_model(model);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

bool means_a_download(const std::string& name) {
  std::error_code ignored;
  if (std::filesystem::exists(to_path(name), ignored) || !is_hub_name(name)) return false;
  // Ollama's community models have names like a hub's. Only with their tag do they win over the hub.
  return name.find(':') == std::string::npos || !find_ollama_manifest(name);
}

NamedFiles find_files(const std::string& given, const StoreOptions& store, const ProgressHandler& on_progress,
                      const std::optional<FitChecks>& fit) {
  const std::string name = resolve_name(given, store);
  const FetchRequest request = {.name = name, .store = store, .on_progress = on_progress, .checks = download_checks()};
  if (!means_a_download(name))
    return {{.name = given, .store = store, .on_progress = on_progress}, local_path_of(name)};
  FetchRequest first = request;
  if (fit) {
    first.checks.size = fit->size;
    first.checks.room_bytes = fit->room_bytes;
    if (fit->preview) first.checks.preview = fit->preview;
  }
  const FetchedModel fetched = fetch_model(first);
  return {.request = request, .path = fetched.path, .is_download = true, .is_checked = fetched.is_fresh};
}

void look_at_files(const std::string& name, const StoreOptions& store, const Look& look) {
  if (!means_a_download(name)) return look(local_path_of(name), WeightData::kPresent);
  if (const auto path = find_downloaded_model({.name = name, .store = store})) return look(*path, WeightData::kPresent);
  const ScratchFolder folder;
  preview_model({.name = name,
                 .store = store,
                 .folder = folder.path(),
                 .has_whole_header = has_whole_header,
                 // A quantised checkpoint's config does not say which of its matrices are quantised.
                 .is_config_enough = [](const auto& config) { return !read_quantized_scheme(config); },
                 .read = [&](const auto& path) { look(path, WeightData::kAbsent); }});
}

bool check_and_repair(NamedFiles& files) {
  if (std::exchange(files.is_checked, true)) return false;
  if (!files.is_download) {
    require_weights_as_downloaded(files_to_read(files.path), files.request.on_progress);
    return false;
  }
  const std::optional<std::filesystem::path> repaired = repair_download(files.request, files_to_read(files.path));
  if (repaired) files.path = *repaired;
  return repaired.has_value();
}

#else

bool means_a_download(const std::string& /*name*/) { return false; }

NamedFiles find_files(const std::string& given, const StoreOptions& store, const ProgressHandler& /*on_progress*/,
                      const std::optional<FitChecks>& /*fit*/) {
  return {{.name = given}, local_path_of(resolve_name(given, store))};
}

void look_at_files(const std::string& name, const StoreOptions& /*store*/, const Look& look) {
  look(local_path_of(name), WeightData::kPresent);
}

bool check_and_repair(NamedFiles& /*files*/) { return false; }

#endif

}  // namespace qwick
