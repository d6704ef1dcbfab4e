#include "formats/reading/source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <system_error>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"
#include "base/os/folders.h"
#include "base/strings/strings.h"
#include "formats/gguf/file.h"
#include "formats/hf/quantized_scheme.h"
#include "formats/hf/task.h"
#include "formats/model_file/layout.h"
#include "formats/reading/exports.h"
#include "formats/reading/source_files.h"
#include "names/checkpoint_names.h"
#include "names/export_names.h"
#include "names/gguf_names.h"
#include "names/model_names.h"
#include "types/task.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;
using Kind = ModelSource::Kind;

void throw_if(const std::error_code& error, const fs::path& path) {
  if (error) fail_to("open", path, error);
}

fs::path resolve(const fs::path& path) {
  std::error_code error;
  fs::path resolved = real_path(path, error);
  throw_if(error, path);
  return resolved;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> paths = list_folder(folder, error);
  throw_if(error, folder);
  return paths;
}

bool is_graph(const fs::path& path) {
  return path.extension() == ".mnn" || path.extension() == ".onnx" || path.filename() == "onnx";
}

[[noreturn]] void refuse_lone_graph(const fs::path& graph) {
  const std::string original = original_model(graph.parent_path());
  if (graph.extension() != ".mnn") refuse_import(fmt::format("{} has no genai_config.json beside it", graph), original);
  fail(ErrorKind::kUnsupported, "{} has no llm_config.json beside it, so pull {} instead", graph, original);
}

// The files that an MNN config names. Those that it leaves out are as the folder's config.json has them.
std::vector<std::string> mnn_file_names(const fs::path& config) {
  const Fields usual = Fields::read_if_present(config.parent_path() / "config.json");
  const Fields named = Fields::read_if_present(config);
  const auto name = [&](const char* key, const std::string& fallback) {
    return named.get_or(key, usual.get_or(key, fallback));
  };
  return {name("llm_model", "llm.mnn"), name("llm_weight", "llm.mnn.weight"), name("embedding_file", ""),
          name("tokenizer_file", "")};
}

// An export's folder runs only the graph that its config names. Running that would surprise someone who had named
// another file.
ModelSource export_source(Kind kind, const fs::path& file) {
  const fs::path folder = file.parent_path(),
                 config = folder / (kind == Kind::kMnn ? "config.json" : "genai_config.json");
  const auto graph = [&] {
    if (kind == Kind::kMnn) return mnn_file_names(config)[0];
    return Fields::read(config).object("model").object("decoder").get_or<std::string>("filename", "model.onnx");
  };
  if (is_graph(file) ? file.filename() != to_path(graph()) : mnn_file_names(file) != mnn_file_names(config)) {
    fail(ErrorKind::kUnsupported, "{} is not the model that {} names; name that file, or edit it", file, config);
  }
  return {kind, folder, kind == Kind::kMnn ? "mnn" : "onnx"};
}

ModelSource adapter_source(const fs::path& folder) {
  const auto base = Fields::read(folder / kAdapterConfig).get<std::string>("base_model_name_or_path");
  if (base.empty()) fail(ErrorKind::kBadModel, "{} has an empty base_model_name_or_path", folder / kAdapterConfig);
  return {.kind = Kind::kSafetensors, .path = folder, .base_name = base};
}

ModelSource folder_source(const fs::path& folder) {
  // A checkpoint's own folder may hold an export or a conversion of it too.
  if (!find_weights_entry(names_in_folder(folder))) {
    if (is_present(folder / kAdapterConfig)) return adapter_source(folder);
    if (is_present(folder / "llm_config.json")) return {Kind::kMnn, folder, "mnn"};
    if (is_present(folder / "genai_config.json")) return {Kind::kOnnx, folder, "onnx"};
    if (is_present(folder / kConvertedFileName)) return {Kind::kConverted, folder / kConvertedFileName, "qwick"};
    const std::vector<fs::path> paths = entries_of(folder);
    if (const auto graph = std::ranges::find_if(paths, is_graph); graph != paths.end()) refuse_lone_graph(*graph);
  }
  if (is_present(folder / "config.json")) {
    const std::optional<QuantizedScheme> scheme = read_quantized_scheme(folder / "config.json");
    return {.kind = Kind::kSafetensors,
            .path = folder,
            .fixed_weights = scheme ? scheme->label : "",
            .may_have_fp4 = scheme && scheme->may_have_fp4};
  }
  for (const fs::path& path : entries_of(folder)) {
    if (path.extension() != ".gguf") continue;
    fail(ErrorKind::kNotFound, "{} has no config.json; to run a GGUF, name the file itself, such as {}", folder, path);
  }
  fail(ErrorKind::kNotFound, "{} is not a model's folder: it has no config.json", folder);
}

std::vector<fs::path> checkpoint_files(const fs::path& folder) {
  constexpr std::string_view kRead[] = {"config.json",         "generation_config.json", "tokenizer_config.json",
                                        "chat_template.jinja", "chat_template.json",     kModelOptConfig};
  const std::vector<std::string> names = names_in_folder(folder), vocabulary = vocabulary_files(names);
  const std::optional<std::string> ascend = find_ascend_description(names);
  std::vector<fs::path> paths;
  for (const std::string& name : names) {
    if (name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json") || name == ascend ||
        std::ranges::count(kRead, name) + std::ranges::count(vocabulary, name) > 0) {
      paths.push_back(folder / to_path(name));
    }
  }
  return paths;
}

// Lists everything that a reader might open, but not the README, a download in progress or a user's own results.
std::vector<fs::path> files_of(const ModelSource& source) {
  if (source.ollama) {
    std::vector<fs::path> paths = {source.ollama->model};
    for (const auto& layer : {source.ollama->projector, source.ollama->parameters, source.ollama->system}) {
      if (layer) paths.push_back(*layer);
    }
    return paths;
  }
  if (source.kind == Kind::kGguf || source.kind == Kind::kConverted) {
    std::vector<std::string> parts = gguf_parts(utf8_of(source.path));
    if (const auto table = source.kind == Kind::kGguf ? find_table_file(source.path) : std::nullopt) {
      std::ranges::copy(gguf_parts(utf8_of(*table)), std::back_inserter(parts));
    }
    std::vector<fs::path> paths(parts.size());
    std::ranges::transform(parts, paths.begin(), to_path);
    return paths;
  }
  std::vector<fs::path> paths =
      source.kind == Kind::kSafetensors ? checkpoint_files(source.path) : entries_of(source.path);
  if (source.kind != Kind::kSafetensors) {
    std::erase_if(paths, [](const fs::path& path) {
      constexpr std::string_view kRead[] = {".mnn", ".weight", ".bin", ".onnx", ".data", ".onnx_data", ".jinja"};
      const std::string name = utf8_of(path.filename());
      const bool is_description = name.starts_with("tokenizer") || name.ends_with("_config.json");
      return name.ends_with(".partial") ||
             (!is_description && std::ranges::count(kRead, utf8_of(path.extension())) == 0);
    });
    return paths;
  }
  if (!source.base_name.empty()) paths.push_back(source.path / kAdapterConfig);
  if (!source.base.empty()) std::ranges::copy(checkpoint_files(source.base), std::back_inserter(paths));
  return paths;
}

std::uint64_t fingerprint(const ModelSource& source) {
  std::string facts;
  // Only the file names in MNN's config.json count, since the rest of it is settings that people edit.
  if (source.kind == Kind::kMnn) facts = fmt::format("{}", fmt::join(mnn_file_names(source.path / "config.json"), "/"));
  if (const Task task = evident_task(source); task != Task::kGenerate) facts += name_of(task);
  for (const fs::path& path : files_of(source)) {
    std::error_code ignored;  // a file that cannot be examined is the reader's to report, if it needs it
    facts += fmt::format("{}\n{} {}\n", path, fs::file_size(path, ignored),
                         fs::last_write_time(path, ignored).time_since_epoch().count());
  }
  return checksum(facts);
}

// Our store keeps a model in <name>/main or <name>/@<revision>, and Hugging Face's cache in
// models--<owner>--<name>/snapshots/<commit>.
std::string folder_name(const fs::path& folder) {
  constexpr size_t kCommitLength = 40;
  std::string name = utf8_of(folder.filename());
  const bool commit = name.size() == kCommitLength && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!commit && name != "main" && !name.starts_with('@')) return name;
  const fs::path parent = folder.parent_path();
  if (parent.filename() != "snapshots") return utf8_of(parent.filename());
  name = utf8_of(parent.parent_path().filename());
  return name.starts_with("models--") ? name.substr(name.rfind("--") + 2) : name;
}

// Hubs keep a split GGUF in a folder named for its type, so files one higher count as beside it too.
std::optional<fs::path> find_beside(const fs::path& gguf, const std::string& prefix, decltype(find_mtp_name) choose) {
  const fs::path folder = gguf.parent_path(), twin = folder / to_path(prefix + utf8_of(gguf.filename()));
  std::vector<std::string> paths;
  const auto add_files_of = [&](const fs::path& place) {
    std::error_code unreadable;
    for (const fs::path& entry : list_folder(place, unreadable)) paths.push_back(utf8_of(entry));
  };
  // A folder may allow this file to be read even though the folder cannot be listed.
  if (is_present(twin)) paths.push_back(utf8_of(twin));
  add_files_of(folder);
  if (folder.filename() == to_path(gguf_type(utf8_of(gguf)))) add_files_of(folder.parent_path());
  const std::optional<std::string> chosen = choose(utf8_of(gguf), paths);
  return chosen ? std::optional(to_path(*chosen)) : std::nullopt;
}

ModelSource recognise(const fs::path& path) {
  // MNN's users name the config.json of whatever folder they have converted into.
  const bool means_folder = path.filename() == "config.json" && is_present(path.parent_path() / kConvertedFileName);
  const fs::path resolved = resolve(means_folder ? absolute_path(path).parent_path() : path);
  if (std::error_code ignored; fs::is_directory(resolved, ignored)) return folder_source(resolved);

  // A file's own link is not followed: in Hugging Face's cache it leads to a blob with neither name nor neighbours.
  const fs::path folder = resolve(path.has_parent_path() ? path.parent_path() : ".");
  const std::string name = utf8_of(path.filename());
  if (name == "config.json") return folder_source(folder);
  if (name == kAdapterConfig) return adapter_source(folder);
  if (is_ollama_manifest(folder / to_path(name))) {
    const OllamaLayers layers = read_ollama_manifest(folder / to_path(name));
    return {.kind = Kind::kGguf, .path = layers.model, .fixed_weights = "gguf", .ollama = layers};
  }
  if (name == "genai_config.json") return {Kind::kOnnx, folder, "onnx"};
  if (name.ends_with(".onnx") && is_present(folder / "genai_config.json"))
    return export_source(Kind::kOnnx, folder / to_path(name));
  if ((name.ends_with(".json") || name.ends_with(".mnn")) && is_present(folder / "llm_config.json"))
    return export_source(Kind::kMnn, folder / to_path(name));
  if (is_graph(to_path(name))) refuse_lone_graph(folder / to_path(name));
  const File file = open_large_file(path);
  if (starts_with(file, GgufFile::kMagic)) return {Kind::kGguf, folder / to_path(gguf_parts(name).front()), "gguf"};
  if (name.ends_with(".qwick") || starts_with(file, layout::tag_name(layout::kMagic)))
    return {Kind::kConverted, folder / to_path(name), "qwick"};
  if (path.extension() == ".gguf") {
    fail(ErrorKind::kBadModel, "{} does not begin as a GGUF file does; {}", path, kDownloadAgain);
  }
  fail(ErrorKind::kUnsupported,
       "{} is not a model: name a GGUF file, or a folder with safetensors or an MNN or ONNX export", path);
}

}  // namespace

std::optional<fs::path> find_bare_config(const fs::path& path) {
  const fs::path config = absolute_path(path.extension() == ".json" ? path : path / "config.json");
  if (!is_present(config)) return std::nullopt;
  const auto is_weights = [](const fs::path& file) {
    return is_graph(file) || file.extension() == ".safetensors" || file.extension() == ".qwick" ||
           file.filename() == "model.safetensors.index.json";
  };
  return std::ranges::any_of(entries_of(config.parent_path()), is_weights) ? std::nullopt : std::optional(config);
}

std::optional<fs::path> find_table_file(const fs::path& gguf) { return find_beside(gguf, "ple-", find_table_name); }

std::optional<fs::path> find_mtp_file(const fs::path& gguf) { return find_beside(gguf, "mtp-", find_mtp_name); }

std::optional<fs::path> find_mmproj_file(const fs::path& gguf) {
  return find_beside(gguf, "mmproj-", find_mmproj_name);
}

ModelSource find_source(const fs::path& path, WeightData data) {
  ModelSource source = recognise(path);
  source.data = data;
  return source;
}

std::string readable_name(const ModelSource& source) {
  constexpr size_t kMaxLength = 80;
  std::string name(gguf_stem(utf8_of(source.path)));
  if (source.ollama) {
    name = source.ollama->name;
  } else if (source.path.filename() == kConvertedFileName) {
    name = folder_name(source.path.parent_path());
  } else if (source.kind != Kind::kGguf && source.kind != Kind::kConverted) {
    name = folder_name(source.path);
  }
  std::erase_if(name, [](char c) {
    const bool alphanumeric = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
    return !alphanumeric && c != '.' && c != '-' && c != '_';
  });
  name.erase(0, name.find_first_not_of(".-"));
  return name.empty() ? "model" : name.substr(0, kMaxLength);
}

Task evident_task(const ModelSource& source) {
  if (source.kind == Kind::kSafetensors) return find_hf_task(source.base.empty() ? source.path : source.base).task;
  return source.kind == Kind::kGguf ? task_in_name(readable_name(source)) : Task::kGenerate;
}

std::string weights_label(const ModelSource& source, Quantization quantization) {
  const std::string mark = source.formats == FormatSet::kLinear ? "+linear" : "";
  if (!source.fixed_weights.empty()) return source.fixed_weights + mark;
  if (quantization == Quantization::kQ4) return "q4" + mark;
  if (quantization == Quantization::kQ6) return "q6" + mark;
  if (quantization == Quantization::kAsStored) return "f32";
  return quantization == Quantization::kQ8 ? "q8" + mark : "bf16";
}

SourceFiles list_files(const ModelSource& source) {
  SourceFiles files = {.required = files_of(source)};
  if (source.kind == Kind::kGguf && !source.ollama) {
    for (const std::optional<fs::path>& file : {find_mtp_file(source.path), find_mmproj_file(source.path)}) {
      if (file) files.optional.push_back(*file);
    }
  } else if (source.kind == Kind::kSafetensors) {
    const fs::path& folder = source.base.empty() ? source.path : source.base;
    const fs::path settings =
        folder / (is_present(folder / kPreprocessorFileName) ? kPreprocessorFileName : kProcessorFileName);
    if (is_present(settings)) files.optional.push_back(settings);
  }
  return files;
}

std::string converted_name(const ModelSource& source, Quantization quantization) {
  return fmt::format("{}-{}-v{}-{}-{:016x}.qwick", readable_name(source), weights_label(source, quantization),
                     layout::kVersion, source_mark(source.path), fingerprint(source));
}

std::optional<ConvertedName> parse_converted_name(const fs::path& file) {
  constexpr size_t kLastWords = 3;  // the version, the mark and the fingerprint
  const std::string name = utf8_of(file.filename());
  const std::vector<std::string_view> words = split_at(name, '-');
  if (words.size() <= kLastWords || !words[words.size() - kLastWords].starts_with('v')) return std::nullopt;
  return ConvertedName{name.substr(0, name.rfind("-v")), std::string(words[words.size() - 2])};
}

std::string source_mark(const fs::path& source) { return fmt::format("{:08x}", checksum(utf8_of(source)) >> 32); }

std::vector<fs::path> find_superseded(const fs::path& converted) {
  if (!is_present(converted.parent_path())) return {};
  const std::string name = utf8_of(converted.stem()), same_source = name.substr(0, name.rfind('-') + 1);
  std::vector<fs::path> paths = entries_of(converted.parent_path());
  std::erase_if(paths, [&](const fs::path& path) {
    // A conversion that was killed has left NAME.qwick.partial.
    const std::string other = utf8_of(path.extension() == ".partial" ? path.stem().stem() : path.stem());
    return other == name || other.size() != name.size() || !other.starts_with(same_source);
  });
  return paths;
}

}  // namespace qwick
