#include "hub/provenance.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/folders.h"
#include "hub/download.h"
#include "hub/receipt.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

bool holds_weights(const fs::path& file) {
  return file.extension() != ".json" && file.extension() != ".jinja" && file.extension() != ".txt" && fs::exists(file);
}

// A model may lie a few folders below the one that it was downloaded into.
void compare_with_receipts(const fs::path& file, const ProgressHandler& on_progress) {
  constexpr int kMostLevels = 4;
  fs::path folder = file.parent_path();
  for (int level = 0; level < kMostLevels; ++level, folder = folder.parent_path()) {
    for (const auto& [variant, receipt] : read_receipts(folder)) {
      const auto found = std::ranges::find(receipt.files, file);
      if (found == receipt.files.end()) continue;
      const RemoteFile& entry = receipt.entries[found - receipt.files.begin()];
      if (entry.checksum.hex.empty() || is_copy_of(entry, file, on_progress)) return;
      fail(ErrorKind::kBadModel,
           "{} differs from the file that was downloaded; move it away and pull the model again, or if you changed it "
           "on purpose, run a copy of the model without its folder {}",
           file, kReceiptsFolder);
    }
  }
}

// The cache links each large file to a blob that is named by its SHA-256.
bool is_damaged_blob(const fs::path& file, const ProgressHandler& on_progress) {
  constexpr size_t kSha256Digits = 64;
  const fs::path blob = real_path(file);
  const std::string name = utf8_of(blob.filename());
  if (blob.parent_path().filename() != "blobs" || name.size() != kSha256Digits) return false;
  const RemoteFile expected = {
      .path = utf8_of(file.filename()), .size = fs::file_size(blob), .checksum = {Checksum::Kind::kSha256, name}};
  return !is_copy_of(expected, blob, on_progress);
}

}  // namespace

std::optional<fs::path> find_damaged_blob(std::span<const fs::path> files, const ProgressHandler& on_progress) {
  const auto is_damaged = [&](const fs::path& file) {
    return holds_weights(file) && is_damaged_blob(file, on_progress);
  };
  const auto found = with_file_errors([&] { return std::ranges::find_if(files, is_damaged); });
  return found != files.end() ? std::optional(*found) : std::nullopt;
}

void require_weights_as_downloaded(std::span<const fs::path> files, const ProgressHandler& on_progress) {
  if (const std::optional<fs::path> file = find_damaged_blob(files, on_progress)) {
    fail(ErrorKind::kBadModel, "{} is damaged; download it again, or run the model by its name", *file);
  }
  for (const fs::path& file : files) {
    if (holds_weights(file)) with_file_errors([&] { compare_with_receipts(file, on_progress); });
  }
}

}  // namespace qwick
