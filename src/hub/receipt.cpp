#include "hub/receipt.h"

#include "base/error.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/os/folders.h"
#include "base/strings/strings.h"
#include "hub/selection.h"

namespace qwick {

namespace fs = std::filesystem;

fs::path receipt_path(const fs::path& folder, const HubName& name) {
  return folder / kReceiptsFolder / to_path((name.variant.empty() ? "default" : to_lower_case(name.variant)) + ".json");
}

std::string format_receipt(const std::string& commit, const std::string& model, const std::vector<RemoteFile>& files) {
  Json entries = Json::array();
  for (const RemoteFile& file : files) {
    const char* checksum = file.checksum.kind == Checksum::Kind::kSha256 ? "sha256" : "git_oid";
    entries.push_back({{"path", file.path}, {"size", file.size}, {checksum, file.checksum.hex}});
  }
  return Json{{"commit", commit}, {"model", model}, {"files", entries}}.dump(2) + '\n';
}

std::optional<Receipt> read_receipt(const fs::path& folder, const HubName& name) {
  constexpr std::uint64_t kMaxReceiptBytes = 16 << 20;
  const fs::path path = receipt_path(folder, name);
  const auto inside = [&](const Json& value) {
    const auto file = value.get<std::string>();
    require_safe_name(file);
    return folder / to_path(file);
  };
  try {
    const Json text = parse_json(read_file(path, kMaxReceiptBytes), utf8_of(path), ErrorKind::kBadModel);
    const Json& files = text.at("files");
    const Json& model = text.at("model");
    Receipt receipt = {.model = model.get<std::string>().empty() ? folder : inside(model)};
    receipt.commit = text.value("commit", "");
    receipt.model_name = model.get<std::string>();
    for (const Json& file : files) {
      std::error_code missing;
      receipt.files.push_back(inside(file.at("path")));
      RemoteFile& entry = receipt.entries.emplace_back();
      entry.path = file.at("path").get<std::string>();
      entry.size = file.at("size").get<std::uint64_t>();
      entry.checksum.kind = file.contains("sha256") ? Checksum::Kind::kSha256 : Checksum::Kind::kGitBlob;
      entry.checksum.hex = file.value("sha256", file.value("git_oid", ""));
      if (fs::file_size(receipt.files.back(), missing) != entry.size) receipt.is_whole = false;
    }
    return receipt;
  } catch (const std::exception& error) {  // fetching again mends it
    log_detail(fmt::format("no receipt in {}: {}", path, error.what()));
    return std::nullopt;
  }
}

std::map<std::string, Receipt> read_receipts(const fs::path& folder) {
  std::map<std::string, Receipt> receipts;
  std::error_code none;
  for (const fs::path& entry : list_folder(folder / kReceiptsFolder, none)) {
    if (entry.extension() != ".json") continue;
    const std::string variant = utf8_of(entry.stem() == "default" ? "" : entry.stem());
    if (std::optional<Receipt> receipt = read_receipt(folder, {"", variant})) receipts[variant] = std::move(*receipt);
  }
  return receipts;
}

std::optional<fs::path> find_received_model(const fs::path& folder, const HubName& name) {
  const std::optional<Receipt> receipt = read_receipt(folder, name);
  return receipt && receipt->is_whole ? std::optional(receipt->model) : std::nullopt;
}

}  // namespace qwick
