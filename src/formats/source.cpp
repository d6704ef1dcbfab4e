#include "formats/source.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"
#include "formats/gguf_file.h"
#include "formats/model_layout.h"
#include "formats/source_files.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

void throw_if(const std::error_code& error, const fs::path& path) {
  if (!error) return;
  const bool missing = error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory;
  fail(missing ? ErrorKind::kNotFound : ErrorKind::kIo, "cannot open {}: {}", path.string(), error.message());
}

fs::path resolve(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::canonical(path, error);
  throw_if(error, path);
  return resolved;
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  throw_if(error, folder);
  std::sort(paths.begin(), paths.end());
  return paths;
}

ModelSource folder_source(const fs::path& folder) {
  if (is_present(folder / "config.json")) return {ModelSource::Kind::kSafetensors, folder};
  for (const fs::path& path : list_folder(folder)) {
    if (path.extension() != ".gguf") continue;
    fail(ErrorKind::kNotFound, "{} has no config.json; to run a GGUF, name the file itself, such as {}",
         folder.string(), path.string());
  }
  fail(ErrorKind::kNotFound, "{} is not a model's folder: it has no config.json", folder.string());
}

// Everything that a reader might open, and not the README, a download in progress or a user's own results.
std::vector<fs::path> files_of(const ModelSource& source) {
  if (source.kind == ModelSource::Kind::kGguf) return {source.path};
  std::vector<fs::path> paths = list_folder(source.path);
  std::erase_if(paths, [](const fs::path& path) {
    constexpr std::string_view kRead[] = {"config.json",
                                          "generation_config.json",
                                          "tokenizer.json",
                                          "tokenizer_config.json",
                                          "chat_template.jinja",
                                          "chat_template.json",
                                          "model.safetensors.index.json"};
    return path.extension() != ".safetensors" && std::ranges::count(kRead, path.filename().string()) == 0;
  });
  return paths;
}

std::uint64_t fingerprint(const ModelSource& source) {
  std::string facts;
  for (const fs::path& path : files_of(source)) {
    std::error_code ignored;  // a file that cannot be examined is the reader's to report, if it needs it
    facts += fmt::format("{}\n{} {}\n", path.string(), fs::file_size(path, ignored),
                         fs::last_write_time(path, ignored).time_since_epoch().count());
  }
  return checksum(facts);
}

// Our store keeps a model in <name>/main, and Hugging Face's cache in models--<owner>--<name>/snapshots/<commit>.
std::string folder_name(const fs::path& folder) {
  constexpr size_t kCommitLength = 40;
  std::string name = folder.filename();
  const bool commit = name.size() == kCommitLength && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!commit && name != "main") return name;
  const fs::path parent = folder.parent_path();
  if (parent.filename() != "snapshots") return parent.filename();
  name = parent.parent_path().filename();
  return name.starts_with("models--") ? name.substr(name.rfind("--") + 2) : name;
}

// "Model" from Model-Q4_0.gguf or Model-UD-Q4_K_XL.gguf.
std::string without_type(const fs::path& gguf) {
  std::string name = gguf.stem();
  name = name.substr(0, name.rfind('-'));
  return name.ends_with("-UD") ? name.substr(0, name.rfind('-')) : name;
}

}  // namespace

std::optional<fs::path> find_bare_config(const fs::path& path) {
  const fs::path config = fs::absolute(path.extension() == ".json" ? path : path / "config.json");
  if (!is_present(config)) return std::nullopt;
  const auto is_weights = [](const fs::path& file) {
    return file.extension() == ".safetensors" || file.filename() == "model.safetensors.index.json";
  };
  return std::ranges::any_of(list_folder(config.parent_path()), is_weights) ? std::nullopt : std::optional(config);
}

std::optional<fs::path> find_mtp_file(const fs::path& gguf) {
  fs::path same_type = gguf.parent_path() / ("mtp-" + gguf.filename().string());
  if (is_present(same_type)) return same_type;
  std::optional<fs::path> first;
  std::error_code error;  // a folder may let a file be read and not itself
  for (fs::directory_iterator entry(gguf.parent_path(), error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const bool matches = path.extension() == ".gguf" && without_type(path) == "mtp-" + without_type(gguf);
    if (matches && (!first || path < *first)) first = path;
  }
  return first;
}

ModelSource find_source(const fs::path& path) {
  const fs::path resolved = resolve(path);
  if (std::error_code ignored; fs::is_directory(resolved, ignored)) return folder_source(resolved);

  // A file's own link is not followed: in Hugging Face's cache it leads to a blob with neither name nor neighbours.
  const fs::path folder = resolve(path.has_parent_path() ? path.parent_path() : ".");
  if (path.filename() == "config.json") return folder_source(folder);
  if (starts_with(open_large_file(path), GgufFile::kMagic)) return {ModelSource::Kind::kGguf, folder / path.filename()};
  if (path.extension() == ".gguf") {
    fail(ErrorKind::kBadModel, "{} does not begin as a GGUF file does; {}", path.string(), kDownloadAgain);
  }
  fail(ErrorKind::kUnsupported, "{} is not a model: name a GGUF file, or a folder with config.json and safetensors",
       path.string());
}

std::string readable_name(const ModelSource& source) {
  constexpr size_t kMaxLength = 80;
  std::string name = source.kind == ModelSource::Kind::kGguf ? source.path.stem().string() : folder_name(source.path);
  std::erase_if(name, [](char c) {
    const bool alphanumeric = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
    return !alphanumeric && c != '.' && c != '-' && c != '_';
  });
  name.erase(0, name.find_first_not_of(".-"));
  return name.empty() ? "model" : name.substr(0, kMaxLength);
}

std::string weights_label(const ModelSource& source, Quantization quantization) {
  if (source.kind == ModelSource::Kind::kGguf) return "gguf";
  if (quantization == Quantization::kQ4) return "q4";
  if (quantization == Quantization::kAsStored) return "f32";
  return quantization == Quantization::kQ8 ? "q8" : "bf16";
}

std::string converted_name(const ModelSource& source, Quantization quantization) {
  return fmt::format("{}-{}-v{}-{:08x}-{:016x}.qwick", readable_name(source), weights_label(source, quantization),
                     layout::kVersion, checksum(source.path.string()) >> 32, fingerprint(source));
}

void remove_superseded(const fs::path& converted) {
  const std::string name = converted.stem(), same_source = name.substr(0, name.rfind('-') + 1);
  for (const fs::path& path : list_folder(converted.parent_path())) {
    const std::string other = path.stem();
    std::error_code ignored;  // it is only wasted space
    if (other != name && other.size() == name.size() && other.starts_with(same_source)) fs::remove(path, ignored);
  }
}

}  // namespace qwick
