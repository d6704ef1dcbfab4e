#include "hub/selection.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/strings.h"

namespace qwick {
namespace {

constexpr std::string_view kOnlyShard = "model.safetensors";
constexpr std::string_view kGguf = ".gguf";
constexpr std::uint64_t kMaxIndexBytes = 64 << 20;
// For a name without a variant: the types that we run, from the usual choice to the largest.
constexpr std::array<std::string_view, 12> kPreferred = {"q4_k_m", "q4_k_s", "q4_0", "q4_1", "q5_k_m", "q5_k_s",
                                                         "q5_0",   "q6_k",   "q8_0", "bf16", "f16",    "f32"};

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

template <class Predicate>
FileNames those_of(const FileNames& files, const Predicate& predicate) {
  FileNames found;
  std::ranges::copy_if(files, std::back_inserter(found), predicate);
  return found;
}

bool is_language_model(std::string_view path) {
  // Calibration data and drafters. Later in a name, such a word marks a whole model, as in "Qwen3.5-MTP-Q8_0.gguf".
  constexpr std::string_view kCompanions[] = {"imatrix", "mtp-", "dflash-", "dspark-", "eagle3-"};
  const std::string name = to_lower_case(base_name(path));
  return name.ends_with(kGguf) && name.find("mmproj") == std::string::npos &&
         std::ranges::none_of(kCompanions, [&](std::string_view start) { return name.starts_with(start); });
}

// The length of a suffix such as "-00001-of-00003", or 0.
size_t part_suffix_length(std::string_view stem) {
  constexpr std::string_view kPattern = "-#####-of-#####";
  const auto fits = [](char c, char wanted) { return wanted == '#' ? c >= '0' && c <= '9' : c == wanted; };
  const std::string_view end = stem.substr(stem.size() - std::min(stem.size(), kPattern.size()));
  return std::ranges::equal(end, kPattern, fits) ? kPattern.size() : 0;
}

std::string_view stem_of(std::string_view path) { return base_name(path.substr(0, path.size() - kGguf.size())); }

// "Q4_K_M" from "Qwen3-4B-Q4_K_M.gguf", and "UD-Q4_K_M" from Unsloth's own mix, which may lie beside it.
std::string_view quantization_of(std::string_view path) {
  std::string_view stem = stem_of(path);
  stem.remove_suffix(part_suffix_length(stem));
  const size_t start = stem.find_last_of("-.") + 1;
  return stem.substr(stem.substr(0, start).ends_with("-UD-") ? start - 3 : start);
}

bool matches(std::string_view path, std::string_view variant) {
  const std::string wanted = to_lower_case(variant);
  return to_lower_case(quantization_of(path)) == wanted || to_lower_case(base_name(path)) == wanted;
}

FileNames best_matches(const FileNames& models, const std::string& variant) {
  if (variant.empty() && models.size() == 1) return models;
  for (const std::string& wish :
       variant.empty() ? FileNames(kPreferred.begin(), kPreferred.end()) : FileNames{variant}) {
    for (const char* prefix : {"", "UD-"}) {
      FileNames found = those_of(models, [&](const std::string& path) { return matches(path, prefix + wish); });
      if (!found.empty()) return found;
    }
  }
  return {};
}

}  // namespace

bool wants_gguf(const HubName& name, const FileNames& files) {
  const auto has = [&](std::string_view file) { return std::ranges::count(files, file) > 0; };
  return !name.variant.empty() || !(has("config.json") && (has(kShardIndex) || has(kOnlyShard)));
}

std::string choose_gguf(const HubName& name, const FileNames& files) {
  const FileNames models = those_of(files, is_language_model);
  if (models.empty() && name.variant.empty()) {
    fail(ErrorKind::kUnsupported, "{} holds neither a safetensors checkpoint nor a GGUF file", name.repository);
  }
  if (models.empty()) {
    fail(ErrorKind::kNotFound, "{} holds no GGUF files; leave out :{}, and choose a precision with --quant",
         name.repository, name.variant);
  }
  const FileNames found = best_matches(models, name.variant);
  if (found.empty()) {
    std::set<std::string_view> choices;
    for (const std::string& path : models) choices.insert(quantization_of(path));
    fail(ErrorKind::kNotFound, "{} has no {} file; end the name with one of :{}", name.repository,
         name.variant.empty() ? "default" : name.variant, fmt::join(choices, " :"));
  }
  const FileNames whole =
      those_of(found, [](const std::string& path) { return part_suffix_length(stem_of(path)) == 0; });
  if (whole.empty()) {
    fail(ErrorKind::kUnsupported,
         "{} is one part of a split GGUF, which qwick cannot read; choose another quantisation", found[0]);
  }
  if (whole.size() > 1) {
    std::set<std::string_view> choices;
    for (const std::string& path : whole) choices.insert(base_name(path));
    fail(ErrorKind::kInvalidArgument, "several files of {} match; end the name with one of :{}", name.repository,
         fmt::join(choices, " :"));
  }
  return whole[0];
}

bool is_first_choice(const HubName& name, std::string_view file) {
  return matches(file, name.variant.empty() ? kPreferred[0] : name.variant);
}

FileNames shard_names(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kShardIndex;
  if (!std::filesystem::exists(path)) return {std::string(kOnlyShard)};
  const Json index = parse_json(read_file(path, kMaxIndexBytes), path.string(), ErrorKind::kBadModel);
  if (!index.contains("weight_map") || index["weight_map"].empty()) {
    fail(ErrorKind::kBadModel, "{} has no weight_map", path.string());
  }
  std::set<std::string> names;
  for (const Json& shard : index["weight_map"]) {
    if (!shard.is_string())
      fail(ErrorKind::kBadModel, "the weight_map of {} holds more than file names", path.string());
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
}

}  // namespace qwick
