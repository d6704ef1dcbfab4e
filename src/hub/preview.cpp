#include "hub/preview.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/folders.h"
#include "hub/download.h"
#include "hub/retry.h"
#include "hub/selection.h"
#include "names/export_names.h"
#include "names/gguf_names.h"
#include "names/weight_files.h"

namespace qwick {
namespace {

// A GGUF does not state the length of its header, which for Qwen3.5 holds 11 MB of vocabulary. So the start of a file
// is tested each time that it has doubled.
constexpr std::uint64_t kFirstTestBytes = 64 << 10;
constexpr int kPreviewAttempts = 3;
constexpr std::uint64_t kMostGraphBytes = 64 << 20;

void fetch_header(HubClient& hub, const RemoteFile& remote, File& file, const HeaderTest& has_whole_header) {
  for (Retries retries(remote.path, hub.site(), hub.http().origin(), kPreviewAttempts);;) {
    std::uint64_t received = 0, next_test = kFirstTestBytes;
    bool is_done = false;
    file.resize(0);
    HttpResponse response = hub.http().get(remote.url, 0, [&](const HttpResponse& /*head*/, std::string_view bytes) {
      file.write(received, std::as_bytes(std::span(bytes)));
      received += bytes.size();
      is_done = received >= remote.size || (received >= next_test && has_whole_header(file.path()));
      if (received >= next_test) next_test = 2 * received;
      return !is_done;
    });
    if (is_done) return;
    if (response.has_content() && response.failure.empty()) response.failure = "the file ended early";
    retries.pause_or_fail(response);
  }
}

}  // namespace

void fetch_without_weights(HubClient& hub, const RemoteFile& remote, const std::filesystem::path& folder,
                           const HeaderTest& has_whole_header) {
  const std::filesystem::path path = folder / to_path(remote.path);
  if (remote.path.ends_with(".onnx") && remote.size > kMostGraphBytes) {
    fail(ErrorKind::kUnsupported, "{} has its weights inside its graph, so it cannot be planned until it is pulled",
         remote.path);
  }
  if (!has_weights(remote.path)) return download(hub, remote, path, {});
  File file = File::open_to_write(path);
  if (has_weights_after_header(remote.path) && remote.size > 0) fetch_header(hub, remote, file, has_whole_header);
  file.resize(remote.size);
}

void read_preview(HubClient& hub, const Listing& listing, const HubName& name, const PreviewRequest& request) {
  const FileNames available = names_in(listing);
  const auto fetch = [&](const FileNames& files) {
    for (const std::string& file : files) {
      fetch_without_weights(hub, find_listed(listing, file, name), request.folder, request.has_whole_header);
    }
  };
  const auto read = [&](const std::filesystem::path& path) {
    check_preview(request.folder, name, [&] { request.read(path); });
  };
  if (!wants_checkpoint(name, available)) {
    return with_readable_choice(name, available, [&](const Selection& selection) {
      fetch(selection.files);
      read(selection.model_in(request.folder));
    });
  }
  const std::filesystem::path config = request.folder / "config.json";
  fetch({"config.json"});
  bool is_enough = !find_ascend_description(available) && std::ranges::count(available, kModelOptConfig) == 0;
  check_preview(request.folder, name, [&] { is_enough = is_enough && request.is_config_enough(config); });
  if (is_enough) return read(config);
  fetch(description_files(name, available));
  fetch(shard_names(request.folder, available));
  read(request.folder);
}

void check_preview(const std::filesystem::path& folder, const HubName& name, const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    std::string message = error.what();
    const std::string place = utf8_of(real_path_so_far(folder));
    if (message.find(place) == std::string::npos) throw;
    for (size_t at = 0; (at = message.find(place, at)) != std::string::npos; at += name.repository.size()) {
      message.replace(at, place.size(), name.repository);
    }
    if (dynamic_cast<const UnreadableType*>(&error) != nullptr) throw UnreadableType(Error(error.kind(), message));
    if (dynamic_cast<const UnimportedExport*>(&error) != nullptr) throw UnimportedExport(Error(error.kind(), message));
    throw Error(error.kind(), message);
  }
}

}  // namespace qwick
