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

std::pair<std::string, fs::path> find_named_or_default(const ModelOptions& options) {
  const auto find = [&](const std::string& name) {
    return std::pair(name, local_path(name, options.store, options.on_progress));
  };
  if (!options.model.empty()) return find(options.model);
  try {
    return find(kDefaultModel);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused && error.kind() != ErrorKind::kNotFound) throw;
    log_notice(error.what());
    log_notice(
        fmt::format("starting {} as a stand-in for the default model, {}. It is a much weaker model, and not Qwen",
                    kStandInModel, kDefaultModel));
    return find(kStandInModel);
  }
}

// A card runs the weights as they are if that leaves a third of its memory for the cache. An integrated GPU has no more
// bandwidth than the CPU.
Quantization choose_quantization(const ModelOptions& options, const Backend& backend, const fs::path& config) {
  if (options.quantization) return *options.quantization;
  if (!has_own_memory(backend)) return Quantization::kQ4;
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
  const bool is_fixed = !source.fixed_weights.empty();
  note_if_fixed(source, options.quantization);
  Quantization quantization =
      is_fixed ? Quantization::kAsStored : choose_quantization(options, backend, source.path / "config.json");
  // The two differ only for F32 weights, and the store need not hold one model twice.
  if (quantization == Quantization::kAsStored && !is_fixed && !has_f32_weights(source))
    quantization = Quantization::kBf16;
  const fs::path converted = converted_models_folder(options.store) / converted_name(source, quantization);
  if (source.kind == ModelSource::Kind::kConverted) {
    if (is_present(converted.parent_path())) remove_superseded(converted);
    return {name, readable_name(source), std::nullopt, converted, ModelFile(source.path)};
  }
  const auto convert_source = [&] {
    ThreadPool pool(threads);
    convert(source, quantization, converted, pool, options.on_progress);
    remove_superseded(converted);
  };
  const bool is_new = !is_present(converted);
  if (is_new) convert_source();
  ModelFile file(converted);
  if (!is_new) {
    try {
      if ((options.draft_depth != 0 && might_gain_mtp_head(source, file)) ||
          (options.max_pixels != 0 && might_gain_tower(source, file, converted))) {
        convert_source();
        file = ModelFile(converted);
      }
    } catch (const Error& error) {  // as on a full or read-only disk; the old file is as it was
      log_detail(fmt::format("the model was not converted again for its MTP head or vision tower: {}", error.what()));
    }
  }
  return {name, readable_name(source), is_fixed ? std::nullopt : std::optional(quantization), converted,
          std::move(file)};
}

std::optional<Fields> mnn_settings(const ModelOptions& options) {
  if (!is_present(options.model)) return std::nullopt;
  const fs::path named = options.model, folder = fs::is_directory(named) ? named : named.parent_path();
  if (!is_present(folder / "llm_config.json") || find_source(named).kind != ModelSource::Kind::kMnn)
    return std::nullopt;
  return Fields::read_if_present(named.extension() == ".json" ? named : folder / "config.json");
}

}  // namespace

// A path that exists wins over a hub name that looks the same.
fs::path local_path(const std::string& name, [[maybe_unused]] const StoreOptions& store,
                    [[maybe_unused]] const ProgressHandler& on_progress) {
#ifdef QWICK_HUB
  if (!is_present(name) && is_hub_name(name)) {
    return fetch_model({.name = name, .store = store, .on_progress = on_progress, .check = check_hf_description});
  }
#endif
  return name;
}

void note_if_fixed(const ModelSource& source, std::optional<Quantization> wanted) {
  if (source.fixed_weights.empty() || wanted.value_or(Quantization::kAsStored) == Quantization::kAsStored) return;
  log_notice(fmt::format("{} runs as it is, so the chosen quantisation does not apply",
                         source.kind == ModelSource::Kind::kGguf ? "a GGUF" : "a quantised or exported model"));
}

std::string folder_backend(const ModelOptions& options) {
  const std::optional<Fields> settings = mnn_settings(options);
  return settings ? settings->get_or<std::string>("backend_type", "") : "";
}

ModelOptions with_folder_defaults(ModelOptions options) {
  if (folder_backend(options) != "cpu") return options;  // for a GPU, thread_num is a set of flags
  if (options.backend == "auto") options.backend = "cpu";
  const int threads = mnn_settings(options)->get_or("thread_num", 0);
  // The exporter writes 4 whatever the machine, and more threads than cores would be slower.
  if (options.threads == 0 && !environment("OMP_NUM_THREADS") && threads > 0 && threads < choose_threads(0).value)
    options.threads = threads;
  return options;
}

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
    if (error.kind() == ErrorKind::kBadModel && !is_present(name) && distrust_download(name, options.store)) {
      fail(error.kind(), "{}; running this again checks the download and mends it", error.what());
    }
#endif
    throw;
  }
}

}  // namespace qwick
