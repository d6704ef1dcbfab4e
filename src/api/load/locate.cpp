#include "api/load/locate.h"

#include "api/load/model_check.h"
#include "base/error.h"
#include "base/log.h"
#include "formats/convert/convert.h"
#include "formats/convert/random_model.h"
#include "formats/hf/config.h"
#include "formats/model_file/plan.h"
#include "formats/reading/reply_defaults.h"
#include "hub/hub.h"
#include "hub/provenance.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultModel = "Qwen/Qwen3.5-0.8B";
constexpr const char* kStandInModel = "HuggingFaceTB/SmolLM2-360M-Instruct";

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// A model's files on this machine.
struct Files {
  FetchRequest request;
  fs::path path;
  bool is_download = false;
  bool is_checked = false;  // This process has compared them with the checksums of their download, if there are any.
};

// A path that exists wins over a hub name that looks the same.
Files find_files(const std::string& name, const StoreOptions& store, const ProgressHandler& on_progress) {
  Files files = {{.name = name, .store = store, .on_progress = on_progress, .checks = download_checks()}, name};
#ifdef QWICK_HUB
  if (!is_present(name) && is_hub_name(name)) {
    const FetchedModel fetched = fetch_model(files.request);
    files.path = fetched.path;
    files.is_download = true;
    files.is_checked = fetched.is_fresh;
  }
#endif
  return files;
}

// None if they are too damaged to tell, which the caller finds out soon enough.
[[maybe_unused]] std::vector<fs::path> files_to_read(const fs::path& model) {
  try {
    SourceFiles files = list_files(find_source(model));
    files.required.insert(files.required.end(), files.optional.begin(), files.optional.end());
    return files.required;
  } catch (const Error&) {
    return {};
  }
}

// Returns whether it had to fetch anything.
bool check_and_mend([[maybe_unused]] Files& files) {
#ifdef QWICK_HUB
  if (std::exchange(files.is_checked, true)) return false;
  if (!files.is_download) {
    require_weights_as_downloaded(files_to_read(files.path), files.request.on_progress);
    return false;
  }
  const std::optional<fs::path> mended = mend_download(files.request, files_to_read(files.path));
  if (mended) files.path = *mended;
  return mended.has_value();
#else
  return false;
#endif
}

Files find_named_or_default(const ModelOptions& options) {
  const auto find = [&](const std::string& name) { return find_files(name, options.store, options.on_progress); };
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

// The config that was named, if one was.
Fields read_mnn_config(const fs::path& named, const fs::path& folder) {
  return Fields::read_if_present(named.extension() == ".json" ? named : folder / "config.json");
}

// Thrown out of a conversion whose source has just been fetched again, and so has to be looked at anew.
struct SourceMended : std::exception {};

LocatedModel prepare(Files& files, const ModelOptions& options, int threads, const Backend& backend, Checks checks) {
  const std::string& name = files.request.name;
  if (const auto config = options.allow_random_weights ? find_bare_config(files.path) : std::nullopt) {
    return make_up(name, *config, options, threads, backend);
  }
  const ModelSource source = find_source(files.path);
  const bool is_fixed = !source.fixed_weights.empty();
  Quantization quantization =
      is_fixed ? Quantization::kAsStored : choose_quantization(options, backend, source.path / "config.json");
  // The two differ only for F32 weights, and the store need not hold one model twice.
  if (quantization == Quantization::kAsStored && !is_fixed && !has_f32_weights(source))
    quantization = Quantization::kBf16;
  Conversion conversion = open_conversion({.source = source,
                                           .quantization = quantization,
                                           .store = options.store,
                                           .threads = threads,
                                           .on_progress = options.on_progress,
                                           .checks = checks,
                                           .is_download = files.is_download,
                                           .before_converting = [&] {
                                             if (check_and_mend(files)) throw SourceMended();
                                           }});
  note_if_fixed(source, options.quantization);
  ChatSettings chat = conversion.file.chat_settings();
  if (source.kind == ModelSource::Kind::kMnn)
    chat.defaults = read_mnn_defaults(read_mnn_config(files.path, source.path));
  return {name,
          readable_name(source),
          is_fixed ? std::nullopt : std::optional(quantization),
          conversion.path,
          std::move(conversion.file),
          std::move(chat),
          conversion.mended_damage};
}

std::optional<Fields> mnn_settings(const ModelOptions& options) {
  if (!is_present(options.model)) return std::nullopt;
  const fs::path named = options.model, folder = fs::is_directory(named) ? named : named.parent_path();
  if (!is_present(folder / "llm_config.json") || find_source(named).kind != ModelSource::Kind::kMnn)
    return std::nullopt;
  return read_mnn_config(named, folder);
}

}  // namespace

fs::path checked_path(const std::string& name, const StoreOptions& store, const ProgressHandler& on_progress) {
  Files files = find_files(name, store, on_progress);
  check_and_mend(files);
  return files.path;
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

LocatedModel locate_model(const ModelOptions& options, int threads, const Backend& backend, Checks checks) {
  Files files = find_named_or_default(options);
  if (checks == Checks::kAll) check_and_mend(files);
  for (;;) {
    try {
      return prepare(files, options, threads, backend, checks);
    } catch (const SourceMended&) {
      continue;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadModel || !check_and_mend(files)) throw;
    }
  }
}

}  // namespace qwick
