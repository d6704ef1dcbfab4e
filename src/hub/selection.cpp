#include "hub/selection.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/error.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/os/file.h"
#include "base/os/folders.h"
#include "base/strings/strings.h"
#include "base/strings/text_file.h"
#include "names/export_names.h"
#include "names/gguf_names.h"

namespace qwick {
namespace {

constexpr std::uint64_t kMaxIndexBytes = 64 << 20;
// A name without a variant takes the first of these types that is on offer. They go from the usual choice to the
// largest, and then come the coarse ones.
constexpr std::string_view kPreferred[] = {
    "q4_k_m", "q4_k_s",  "q4_0",   "iq4_nl",  "iq4_xs",  "q4_1",      "q5_k_m", "q5_k_s",  "q5_0",
    "q5_1",   "q6_k",    "q8_0",   "q4_k_xl", "q4_k_l",  "mxfp4_moe", "mxfp4",  "nvfp4",   "q5_k_xl",
    "q5_k_l", "q6_k_xl", "q6_k_l", "q8_k_xl", "bf16",    "f16",       "f32",    "q3_k_l",  "q3_k_m",
    "q3_k_s", "q3_k_xl", "iq3_m",  "iq3_s",   "iq3_xs",  "iq3_xxs",   "q2_k",   "q2_k_xl", "q2_k_l",
    "q2_k_s", "iq2_m",   "iq2_s",  "iq2_xs",  "iq2_xxs", "q2_0",      "iq1_m",  "iq1_s"};

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

template <class Predicate>
FileNames those_of(const FileNames& files, const Predicate& predicate) {
  FileNames found;
  std::ranges::copy_if(files, std::back_inserter(found), predicate);
  return found;
}

bool is_language_model(std::string_view path) { return is_language_model_name(path) && gguf_parts(path)[0] == path; }

bool matches(std::string_view path, std::string_view variant) {
  const std::string wanted = to_lower_case(variant);
  return to_lower_case(gguf_type(path)) == wanted || to_lower_case(base_name(path)) == wanted;
}

FileNames best_matches(const FileNames& models, const std::string& variant) {
  if (variant.empty() && models.size() == 1) return models;
  for (const std::string& wish :
       variant.empty() ? FileNames(std::begin(kPreferred), std::end(kPreferred)) : FileNames{variant}) {
    for (const char* prefix : {"", "UD-"}) {
      FileNames found = those_of(models, [&](const std::string& path) { return matches(path, prefix + wish); });
      if (!found.empty()) return found;
    }
  }
  return {};
}

bool has(const FileNames& files, std::string_view file) { return std::ranges::count(files, file) > 0; }

template <class Shorten>
std::string list_choices(const FileNames& paths, const Shorten& shorten) {
  std::set<std::string_view> choices;
  for (const std::string& path : paths) choices.insert(shorten(path));
  return fmt::format("end the name with one of :{}", fmt::join(choices, " :"));
}

Selection choose_gguf(const HubName& name, const FileNames& models, const FileNames& files) {
  FileNames found = best_matches(models, name.variant);
  if (found.empty()) {
    fail(ErrorKind::kNotFound, "{} has no {} file; {}", name.repository,
         name.variant.empty() ? "default" : name.variant, list_choices(models, gguf_type));
  }
  // Some repositories hold one model both whole and in parts.
  const FileNames whole = those_of(found, [](const std::string& path) { return gguf_parts(path).size() == 1; });
  if (!whole.empty()) found = whole;
  if (found.size() > 1) {
    fail(ErrorKind::kInvalidArgument, "several files of {} match; {}", name.repository, list_choices(found, base_name));
  }
  Selection selection = {found[0], gguf_parts(found[0])};
  if (const auto table = is_named_as_lacking_its_table(found[0]) ? find_table_name(found[0], files) : std::nullopt) {
    std::ranges::copy(gguf_parts(*table), std::back_inserter(selection.files));
  }
  for (const std::string& part : selection.files) {
    if (!has(files, part)) fail(ErrorKind::kBadModel, "{} lacks {}, a part of its split GGUF", name.repository, part);
  }
  for (const std::optional<std::string>& beside : {find_mtp_name(found[0], files), find_mmproj_name(found[0], files)}) {
    if (beside) selection.files.push_back(*beside);
  }
  return selection;
}

std::string_view folder_of(std::string_view path) {
  const size_t end = path.rfind('/');
  return path.substr(0, end == std::string_view::npos ? 0 : end);
}

bool is_export_settings(std::string_view path) {
  return base_name(path) == "llm_config.json" || base_name(path) == "genai_config.json";
}

bool is_needed_by_export(std::string_view file) {
  if (file == "visual.mnn" || file == "visual.mnn.weight") return true;
  for (const std::string_view other_part : {"visual", "vision", "audio"}) {
    if (file.find(other_part) != std::string_view::npos) return false;
  }
  constexpr std::string_view kEndings[] = {".mnn", ".mnn.weight", ".onnx", ".onnx.data", ".onnx_data", ".mtok"};
  return is_export_settings(file) || file == "tokenizer.txt" ||
         (file.starts_with("embeddings_") && file.ends_with(".bin")) || file == "tokenizer.json" ||
         std::ranges::count(kDescriptionFiles, file) > 0 ||
         std::ranges::any_of(kEndings, [&](std::string_view ending) { return file.ends_with(ending); });
}

// ONNX repositories hold a folder for each kind of processor.
Selection choose_export(const HubName& name, const FileNames& settings, const FileNames& files) {
  const auto variant_of = [](std::string_view path) { return base_name(folder_of(path)); };
  const std::string wanted = to_lower_case(name.variant);
  FileNames found =
      those_of(settings, [&](const std::string& path) { return to_lower_case(variant_of(path)) == wanted; });
  if (found.empty() && wanted.empty()) {
    found = those_of(settings, [&](const std::string& path) {
      return settings.size() == 1 || path.find("cpu") != std::string::npos;
    });
  }
  if (found.empty()) {
    fail(ErrorKind::kNotFound, "{} has no {} export; {}", name.repository, wanted.empty() ? "default" : name.variant,
         folder_of(settings[0]).empty() && settings.size() == 1 ? "leave out :" + name.variant
                                                                : list_choices(settings, variant_of));
  }
  const std::string folder(folder_of(found[0]));
  return {folder, those_of(files, [&](const std::string& path) {
            return folder_of(path) == folder && is_needed_by_export(base_name(path));
          })};
}

FileNames settings_and_vocabulary(const FileNames& files) {
  FileNames found = those_of(FileNames(kDescriptionFiles.begin(), kDescriptionFiles.end()),
                             [&](const std::string& file) { return has(files, file); });
  std::ranges::copy(vocabulary_files(files), std::back_inserter(found));
  return found;
}

// Optimum writes model.onnx, and repositories keep it beside others such as model_q4.onnx.
Selection choose_graph(const HubName& name, const FileNames& graphs, const FileNames& files) {
  const auto variant_of = [](std::string_view path) {
    constexpr std::string_view kEnding = ".onnx", kStart = "model_";
    const std::string_view stem = base_name(path.substr(0, path.size() - kEnding.size()));
    return stem == "model" ? "onnx" : stem.starts_with(kStart) ? stem.substr(kStart.size()) : stem;
  };
  const std::string wanted = name.variant.empty() ? "onnx" : to_lower_case(name.variant);
  FileNames found =
      those_of(graphs, [&](const std::string& path) { return to_lower_case(variant_of(path)) == wanted; });
  if (name.variant.empty() && graphs.size() == 1) found = graphs;
  if (found.empty()) {
    fail(ErrorKind::kNotFound, "{} has no {} graph; {}", name.repository,
         name.variant.empty() ? "default" : name.variant, list_choices(graphs, variant_of));
  }
  Selection selection = {found[0], settings_and_vocabulary(files)};
  std::ranges::copy(those_of(files, [&](const std::string& path) { return path.starts_with(found[0]); }),
                    std::back_inserter(selection.files));
  return selection;
}

Selection choose_adapter(const FileNames& files) {
  Selection selection = {.files = settings_and_vocabulary(files), .is_adapter = true};
  selection.files.insert(selection.files.end(), {kAdapterConfig, kAdapterWeights});
  return selection;
}

}  // namespace

FileNames names_in(const Listing& listing) {
  FileNames names;
  for (const RemoteFile& file : listing.files) names.push_back(file.path);
  return names;
}

const RemoteFile& find_listed(const Listing& listing, const std::string& file, const HubName& name) {
  require_safe_name(file);
  const auto found = std::ranges::find(listing.files, file, &RemoteFile::path);
  if (found != listing.files.end()) return *found;
  fail(ErrorKind::kBadModel, "the index of {} names {}, which is not on the hub", name.repository, file);
}

bool wants_checkpoint(const HubName& name, const FileNames& files) {
  return name.variant.empty() && has(files, "config.json") && find_weights_entry(files);
}

Selection choose_files(const HubName& name, const FileNames& files) {
  if (const FileNames models = those_of(files, is_language_model); !models.empty())
    return choose_gguf(name, models, files);
  if (const FileNames settings = those_of(files, is_export_settings); !settings.empty())
    return choose_export(name, settings, files);
  if (name.variant.empty() && has(files, kAdapterConfig) && has(files, kAdapterWeights)) return choose_adapter(files);
  const FileNames graphs = those_of(files, [](const std::string& path) {
    return path.ends_with(".onnx") && (folder_of(path).empty() || folder_of(path) == "onnx");
  });
  if (!graphs.empty() && has(files, "config.json")) return choose_graph(name, graphs, files);
  const auto is_graph = [](const std::string& path) { return path.ends_with(".onnx") || path.ends_with(".mnn"); };
  if (std::ranges::any_of(files, is_graph)) {
    fail(ErrorKind::kUnsupported, "{} is not an export of MNN-LLM, ONNX Runtime GenAI or Optimum, so pull {} instead",
         name.repository, original_model_in(std::array{to_path(name.repository)}));
  }
  if (name.variant.empty()) {
    fail(ErrorKind::kUnsupported,
         "{} holds neither a safetensors checkpoint, a GGUF file, nor an MNN or ONNX Runtime GenAI export",
         name.repository);
  }
  fail(ErrorKind::kNotFound, "{} holds no GGUF files; leave out :{}, and choose a precision with --quant",
       name.repository, name.variant);
}

bool is_first_choice(const HubName& name, std::string_view file) {
  return matches(file, name.variant.empty() ? kPreferred[0] : name.variant);
}

void with_readable_choice(const HubName& name, FileNames files, const std::function<void(const Selection&)>& take) {
  for (;;) {
    const Selection selection = choose_files(name, files);
    try {
      return take(selection);
    } catch (const UnreadableType& error) {
      std::erase(files, selection.model);
      const FileNames others = those_of(files, is_language_model);
      if (others.empty()) throw;
      if (!name.variant.empty() || best_matches(others, "").empty()) {
        fail(error.kind(), "{}. To try another, {}", error.what(), list_choices(others, gguf_type));
      }
      log_notice(fmt::format("passing over {}, which is quantised in a way that qwick cannot read", selection.model));
    }
  }
}

FileNames description_files(const HubName& name, const FileNames& files) {
  if (vocabulary_files(files).empty()) {
    fail(ErrorKind::kUnsupported, "{} has no tokenizer.json, nor vocab.json with merges.txt, nor a tiktoken file",
         name.repository);
  }
  FileNames found = settings_and_vocabulary(files);
  for (const std::optional<std::string>& file : {find_ascend_description(files), find_weights_entry(files)}) {
    if (file && file->ends_with(".json")) found.push_back(*file);
  }
  return found;
}

FileNames shard_names(const std::filesystem::path& folder, const FileNames& files) {
  const std::string entry = find_weights_entry(files).value();
  if (!entry.ends_with(".json")) return {entry};
  const std::filesystem::path path = folder / to_path(entry);
  const Json index = parse_json(read_text_file(path, kMaxIndexBytes), utf8_of(path), ErrorKind::kBadModel);
  if (!index.contains("weight_map") || index["weight_map"].empty()) {
    fail(ErrorKind::kBadModel, "{} has no weight_map", path);
  }
  std::set<std::string> names;
  for (const Json& shard : index["weight_map"]) {
    if (!shard.is_string()) fail(ErrorKind::kBadModel, "the weight_map of {} holds more than file names", path);
    names.insert(shard.get<std::string>());
  }
  std::ranges::for_each(names, require_safe_name);
  return {names.begin(), names.end()};
}

void require_safe_name(std::string_view file) {
  const auto is_safe = [](std::string_view step) {
    return !step.empty() && step[0] != '.' && !step.ends_with(".partial") &&
           std::ranges::none_of(step, [](unsigned char c) { return c < ' ' || c == '\\'; });
  };
  if (!std::ranges::all_of(split_at(file, '/'), is_safe)) {
    fail(ErrorKind::kBadModel, "the model names a file \"{}\", which is not a plain path inside its folder", file);
  }
  // After a folder, a drive's letter counts as part of a name.
  if (const std::optional<std::string> fault = find_fault_in_name(to_path(fmt::format("./{}", file)))) {
    fail(ErrorKind::kBadModel, "the model names a file \"{}\", and {}", file, *fault);
  }
}

}  // namespace qwick
