#include "api/locate.h"

#include "base/error.h"
#include "base/log.h"
#include "formats/checkpoint.h"
#include "formats/convert.h"
#include "hub/hub.h"
#include "hub/store.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultModel = "Qwen/Qwen3.5-0.8B";
constexpr const char* kStandInModel = "HuggingFaceTB/SmolLM2-360M-Instruct";

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// A path that exists wins over a hub name that looks the same.
fs::path local_path(const std::string& name, [[maybe_unused]] const ProgressHandler& on_progress) {
#ifdef QWICK_HUB
  if (!is_present(name) && is_hub_name(name)) return fetch_model(name, on_progress, check_hf_description);
#endif
  return name;
}

std::pair<std::string, fs::path> find_named_or_default(const ModelOptions& options) {
  if (!options.model.empty()) return {options.model, local_path(options.model, options.on_progress)};
  try {
    return {kDefaultModel, local_path(kDefaultModel, options.on_progress)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused && error.kind() != ErrorKind::kNotFound) throw;
    log_notice(error.what());
    log_notice(
        fmt::format("starting {} as a stand-in for the default model, {}. It is a much weaker model, and not Qwen",
                    kStandInModel, kDefaultModel));
    return {kStandInModel, local_path(kStandInModel, options.on_progress)};
  }
}

LocatedModel prepare(const std::string& name, const fs::path& path, const ModelOptions& options, int threads) {
  const ModelSource source = find_source(path);
  const bool is_gguf = source.kind == ModelSource::Kind::kGguf;
  if (is_gguf && options.quantization && options.quantization != Quantization::kAsStored) {
    log_notice("a GGUF runs as it is, so the chosen quantisation does not apply");
  }
  Quantization quantization = options.quantization.value_or(Quantization::kQ4);
  // The two differ only for F32 weights, and the store need not hold one model twice.
  if (quantization == Quantization::kAsStored && !is_gguf && !has_f32_weights(source)) {
    quantization = Quantization::kBf16;
  }
  const fs::path converted = converted_models_folder() / converted_name(source, quantization);
  const auto convert_source = [&] {
    ThreadPool pool(threads);
    convert(source, quantization, converted, pool, options.on_progress);
    remove_superseded(converted);
  };
  if (!is_present(converted)) {
    convert_source();
  } else if (options.draft_depth != 0) {
    try {
      if (might_gain_mtp_head(source, ModelFile(converted))) convert_source();
    } catch (const Error& error) {  // as on a full or read-only disk; the old file is as it was
      log_detail(fmt::format("the model was not converted again for its MTP head: {}", error.what()));
    }
  }
  return {name, readable_name(source), is_gguf, converted};
}

}  // namespace

LocatedModel locate_model(const ModelOptions& options, int threads) {
  const auto [name, path] = find_named_or_default(options);
  try {
    return prepare(name, path, options, threads);
  } catch ([[maybe_unused]] const Error& error) {
#ifdef QWICK_HUB
    if (error.kind() == ErrorKind::kBadModel && distrust_download(name)) {
      fail(error.kind(), "{}; running this again checks the download and mends it", error.what());
    }
#endif
    throw;
  }
}

}  // namespace qwick
