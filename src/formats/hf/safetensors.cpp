#include "formats/hf/safetensors.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/os/paths.h"
#include "base/strings/strings.h"
#include "formats/reading/fields.h"
#include "formats/reading/source_files.h"
#include "names/checkpoint_names.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMaxHeaderBytes = 64 << 20;

std::string read_header(const File& file) {
  std::uint64_t length = 0;
  if (file.size() < sizeof(length)) {
    fail(ErrorKind::kBadModel, "{} is cut short; {}", file.path(), kDownloadAgain);
  }
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kMaxHeaderBytes || length > file.size() - sizeof(length)) {
    fail(ErrorKind::kBadModel, "{} is cut short or damaged: its header length is {}, in a file of {} bytes; {}",
         file.path(), length, file.size(), kDownloadAgain);
  }
  std::string header(length, '\0');
  file.read(sizeof(length), std::as_writable_bytes(std::span(header)));
  return header;
}

int integer_bytes(std::string_view type) {
  return type == "I8" || type == "U8" ? 1 : type == "I32" ? 4 : type == "I64" ? 8 : 0;
}

std::vector<StoredTensor> list_file(const fs::path& path) {
  const auto file = std::make_shared<const File>(open_large_file(path));
  const std::string text = read_header(*file);
  const Fields header = Fields::parse(text, "the header of " + utf8_of(path));

  std::vector<StoredTensor> tensors;
  for (const std::string& name : header.keys()) {
    if (name == "__metadata__") continue;
    const Fields entry = header.object(name);
    const auto extent = entry.get<std::vector<std::uint64_t>>("data_offsets");
    if (extent.size() != 2 || extent[0] > extent[1]) entry.reject("data_offsets", "a start and an end");

    StoredTensor tensor{.name = name,
                        .type = entry.get<std::string>("dtype"),
                        .shape = entry.get<std::vector<std::uint64_t>>("shape"),
                        .file = file,
                        .offset = extent[0]};
    const Encoding* encoding = find_encoding(tensor.type);
    if (encoding != nullptr && is_float(encoding->format)) tensor.encoding = encoding;
    tensor.element_bytes = integer_bytes(tensor.type);
    if ((tensor.encoding != nullptr || tensor.element_bytes > 0) && tensor.bytes() != extent[1] - extent[0]) {
      entry.reject("data_offsets", fmt::format("{} bytes apart for its shape", tensor.bytes()));
    }
    tensors.push_back(std::move(tensor));
  }
  place_tensors(tensors, sizeof(std::uint64_t) + text.size());
  return tensors;
}

std::vector<StoredTensor> list_shards(const fs::path& index_path) {
  const Fields weight_map = Fields::read(index_path).object("weight_map");
  std::map<std::string, std::set<std::string>> names_by_shard;
  for (const std::string& name : weight_map.keys()) {
    const auto shard = weight_map.get<std::string>(name);
    if (!is_bare_file_name(shard) || !shard.ends_with(".safetensors")) {
      weight_map.reject(name, "a .safetensors file in the same folder");
    }
    names_by_shard[shard].insert(name);
  }

  std::vector<StoredTensor> tensors;
  for (auto& [shard, names] : names_by_shard) {
    const fs::path path = index_path.parent_path() / to_path(shard);
    if (!is_present(path)) fail(ErrorKind::kBadModel, "the shard {} is missing; {}", path, kDownloadAgain);
    for (StoredTensor& tensor : list_file(path)) {
      names.erase(tensor.name);
      tensors.push_back(std::move(tensor));
    }
    if (!names.empty()) {
      fail(ErrorKind::kBadModel, "{} lacks the tensor {}, which the index places there", path, *names.begin());
    }
  }
  return tensors;
}

}  // namespace

std::vector<StoredTensor> list_safetensors(const fs::path& folder) {
  const std::vector<std::string> files = names_in_folder(folder);
  if (const std::optional<std::string> entry = find_weights_entry(files)) {
    return entry->ends_with(".json") ? list_shards(folder / to_path(*entry)) : list_file(folder / to_path(*entry));
  }
  if (std::ranges::any_of(files, [](const std::string& file) { return file.starts_with("pytorch_model"); })) {
    fail(ErrorKind::kUnsupported, "{} holds its weights as pickles; save the model again with safe_serialization=True",
         folder);
  }
  fail(ErrorKind::kBadModel, "{} holds no weights: it needs model.safetensors or model.safetensors.index.json", folder);
}

std::vector<StoredTensor> list_safetensors_file(const fs::path& path) { return list_file(path); }

std::string usual_tensor_name(std::string_view name) {
  constexpr std::string_view kOuter[] = {"model", "language_model", "base_model", "module"};
  constexpr std::string_view kWrappers[] = {
      "_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module", "base_layer", "modules_to_save", "default"};
  std::string usual;
  for (const std::string_view part : split_at(name, '.')) {
    if (std::ranges::count(kWrappers, part) > 0 || (usual.empty() && std::ranges::count(kOuter, part) > 0)) continue;
    usual.append(usual.empty() ? "" : ".").append(part);
  }
  return usual.starts_with("lm_head.") || usual.starts_with("mtp.") ? usual : "model." + usual;
}

bool has_whole_safetensors_header(const fs::path& start) {
  const File file = File::open_to_read(start);
  std::uint64_t length = 0;
  if (file.size() < sizeof(length)) return false;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  return length > kMaxHeaderBytes || length <= file.size() - sizeof(length);
}

}  // namespace qwick
