#include "api/locate.h"

#include "base/error.h"
#include "base/log.h"
#include "formats/checkpoint.h"
#include "formats/convert.h"
#include "formats/hf_config.h"
#include "formats/model_plan.h"
#include "formats/random_model.h"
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

// A GPU runs the weights as they are if that leaves a third of its memory for the cache.
Quantization choose_quantization(const ModelOptions& options, const Backend& backend, const fs::path& config) {
  if (options.quantization) return *options.quantization;
  if (!backend.accelerator()) return Quantization::kQ4;
  constexpr std::uint64_t kWorkingBytes = std::uint64_t{2} << 30;
  const std::uint64_t bytes = converted_bytes(parse_hf_config(Fields::read(config)), Quantization::kBf16);
  return bytes + kWorkingBytes <= memory_budget(options, backend).value / 3 * 2 ? Quantization::kBf16
                                                                                : Quantization::kQ4;
}

LocatedModel make_up(const std::string& name, const fs::path& config, const ModelOptions& options, int threads,
                     const Backend& backend) {
  const Quantization quantization = choose_quantization(options, backend, config);
  log_notice(fmt::format("{} has no weights, so random ones stand in for them", name));
  ThreadPool pool(threads);
  return {name, "", quantization, {}, make_random_model(parse_hf_config(Fields::read(config)), quantization, pool)};
}

LocatedModel prepare(const std::string& name, const fs::path& path, const ModelOptions& options, int threads,
                     const Backend& backend) {
  if (const std::optional<fs::path> config = options.allow_random_weights ? find_bare_config(path) : std::nullopt) {
    return make_up(name, *config, options, threads, backend);
  }
  const ModelSource source = find_source(path);
  const bool is_gguf = source.kind == ModelSource::Kind::kGguf;
  if (is_gguf && options.quantization && options.quantization != Quantization::kAsStored) {
    log_notice("a GGUF runs as it is, so the chosen quantisation does not apply");
  }
  Quantization quantization =
      is_gguf ? Quantization::kAsStored : choose_quantization(options, backend, source.path / "config.json");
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
  const bool is_new = !is_present(converted);
  if (is_new) convert_source();
  ModelFile file(converted);
  if (!is_new && options.draft_depth != 0) {
    try {
      if (might_gain_mtp_head(source, file)) {
        convert_source();
        file = ModelFile(converted);
      }
    } catch (const Error& error) {  // as on a full or read-only disk; the old file is as it was
      log_detail(fmt::format("the model was not converted again for its MTP head: {}", error.what()));
    }
  }
  return {name, readable_name(source), is_gguf ? std::nullopt : std::optional(quantization), converted,
          std::move(file)};
}

}  // namespace

Allowance<std::uint64_t> memory_budget(const ModelOptions& options, const Backend& backend) {
  const std::optional<Accelerator> card = backend.accelerator();
  if (card && (options.memory_bytes == 0 || options.memory_bytes > card->free_bytes)) {
    return {card->free_bytes, fmt::format("what is free on the {}", card->name)};
  }
  if (options.memory_bytes > 0) return {options.memory_bytes, "the budget that was given"};
  return available_memory();
}

LocatedModel locate_model(const ModelOptions& options, int threads, const Backend& backend) {
  const auto [name, path] = find_named_or_default(options);
  try {
    return prepare(name, path, options, threads, backend);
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
