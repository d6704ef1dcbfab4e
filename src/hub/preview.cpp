#include "hub/preview.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/file.h"
#include "hub/retry.h"
#include "hub/selection.h"

namespace qwick {
namespace {

// A GGUF's header holds its vocabulary, which for Qwen3.5 takes 11 MB.
constexpr std::uint64_t kPreviewBytes = 32 << 20;
constexpr int kPreviewAttempts = 3;

// Writes a file of the true size, in which all that follows the start is a hole.
void fetch_start(HubClient& hub, const RemoteFile& remote, const std::filesystem::path& folder) {
  require_safe_name(remote.path);
  File file = File::open_to_write(folder / remote.path);
  const std::uint64_t wanted = std::min(remote.size, kPreviewBytes);
  for (Retries retries(remote.path, hub.site(), hub.http().origin(), kPreviewAttempts);;) {
    std::uint64_t received = 0;
    HttpResponse response = hub.http().get(remote.url, 0, [&](const HttpResponse& /*head*/, std::string_view bytes) {
      file.write(received, std::as_bytes(std::span(bytes)));
      received += bytes.size();
      return received < wanted;
    });
    if (response.has_content() && received >= wanted) return file.resize(remote.size);
    if (response.has_content() && response.failure.empty()) response.failure = "the file ended early";
    retries.pause_or_fail(response);
  }
}

}  // namespace

ModelPreview fetch_preview(const std::filesystem::path& folder, HubClient& hub, const Listing& listing,
                           const HubName& name) {
  FileNames available;
  for (const RemoteFile& file : listing.files) available.push_back(file.path);
  const bool is_checkpoint = wants_checkpoint(name, available);
  const Selection selection = is_checkpoint ? Selection{"config.json", {"config.json"}} : choose_files(name, available);
  if (!is_checkpoint && !selection.model.ends_with(".gguf")) {
    fail(ErrorKind::kUnsupported, "{} is an MNN or ONNX export, which can be planned only once it is pulled",
         name.text());
  }
  ModelPreview preview = {folder / selection.model};
  for (const RemoteFile& file : listing.files) {
    if (std::ranges::count(selection.files, file.path) > 0) fetch_start(hub, file, folder);
    if (file.path.starts_with("model") && file.path.ends_with(".safetensors")) preview.weight_bytes += file.size;
  }
  return preview;
}

}  // namespace qwick
