#include "hub/receipt.h"

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strings.h"

namespace qwick {

namespace fs = std::filesystem;

fs::path receipt_path(const fs::path& folder, const HubName& name) {
  return folder / ".receipts" / ((name.variant.empty() ? "default" : to_lower_case(name.variant)) + ".json");
}

std::string format_receipt(const std::string& commit, const std::vector<RemoteFile>& files) {
  Json entries = Json::array();
  for (const RemoteFile& file : files) {
    const char* checksum = file.checksum.kind == Checksum::Kind::kSha256 ? "sha256" : "git_oid";
    entries.push_back({{"path", file.path}, {"size", file.size}, {checksum, file.checksum.hex}});
  }
  return Json{{"commit", commit}, {"files", entries}}.dump(2) + '\n';
}

std::optional<fs::path> find_received_model(const fs::path& folder, const HubName& name) {
  constexpr std::uint64_t kMaxReceiptBytes = 16 << 20;
  const fs::path path = receipt_path(folder, name);
  try {
    const Json receipt = parse_json(read_file(path, kMaxReceiptBytes), path.string(), ErrorKind::kBadModel);
    const Json& files = receipt.at("files");
    const auto path_of = [&](const Json& file) { return folder / file.at("path").get<std::string>(); };
    for (const Json& file : files) {
      if (fs::file_size(path_of(file)) != file.at("size").get<std::uint64_t>()) return std::nullopt;
    }
    return files.size() > 1 ? folder : path_of(files.at(0));
  } catch (const std::exception& error) {  // fetching again mends a lost file and a damaged receipt alike
    log_detail(fmt::format("{} is not in the store: {}", name.repository, error.what()));
    return std::nullopt;
  }
}

}  // namespace qwick
