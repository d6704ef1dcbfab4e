#include "hub/download.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/strings/strings.h"
#include "hub/retry.h"

namespace qwick {
namespace {

constexpr int kAttempts = 7;  // whose pauses add up to 16 seconds

auto reporter(std::string_view verb, const RemoteFile& remote, const ProgressHandler& on_progress) {
  return [activity = fmt::format("{} {}", verb, remote.path), &remote, &on_progress](std::uint64_t done) {
    if (on_progress) on_progress({activity, done, remote.size});
  };
}

bool is_intact(const File& file, const RemoteFile& remote, const ProgressHandler& on_progress) {
  return file.size() == remote.size && has_checksum(file, remote.checksum, reporter("Checking", remote, on_progress));
}

// Only Content-Range tells where the body starts. ModelScope sends a part with status 200, and a server that ignores
// ranges sends the whole file with the same status.
std::uint64_t first_byte_of(const HttpResponse& head) {
  const std::string_view range = head.header("content-range");
  if (range.empty() && head.status != 206) return 0;
  const std::string_view numbers = range.substr(range.find_first_of(" =") + 1);
  return parse_integer<std::uint64_t>(numbers.substr(0, numbers.find('-'))).value_or(UINT64_MAX);
}

// Makes one request for the rest of the file. Leaves the file empty if the answer does not continue what it holds.
HttpResponse request_rest(HttpClient& http, const RemoteFile& remote, File& file, const ProgressHandler& on_progress) {
  const auto report = reporter("Downloading", remote, on_progress);
  std::uint64_t offset = file.size();
  bool started = false;
  bool fits = true;
  HttpResponse response = http.get(remote.url, offset, [&](const HttpResponse& head, std::string_view bytes) {
    if (!std::exchange(started, true)) {
      const std::uint64_t start = first_byte_of(head);
      fits = start <= offset;
      if (start < offset) file.resize(offset = start);
    }
    fits = fits && bytes.size() <= remote.size - offset;
    if (!fits) return false;
    file.write(offset, std::as_bytes(std::span(bytes)));
    offset += bytes.size();
    report(offset);
    return true;
  });
  if (!fits || response.status == 416) file.resize(0);
  if (response.failure.empty()) response.failure = "the data does not have the listed size";
  return response;
}

void fill(HubClient& hub, const RemoteFile& remote, File& file, const ProgressHandler& on_progress) {
  Retries retries(remote.path, hub.site(), hub.http().origin(), kAttempts);
  for (std::uint64_t furthest = file.size(); file.size() < remote.size;) {
    const HttpResponse response = request_rest(hub.http(), remote, file, on_progress);
    if (file.size() == remote.size) return;
    if (file.size() > furthest) {
      furthest = file.size();
      retries.note_progress();
    }
    retries.pause_or_fail(response);
  }
}

}  // namespace

bool is_copy_of(const RemoteFile& remote, const std::filesystem::path& path, const ProgressHandler& on_progress) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && is_intact(File::open_to_read(path), remote, on_progress);
}

void download(HubClient& hub, const RemoteFile& remote, const std::filesystem::path& destination,
              const ProgressHandler& on_progress) {
  PartialFile partial(destination, PartialFile::IfAbandoned::kKeepToResume);
  if (is_copy_of(remote, destination, on_progress)) return;  // another process had the lock, under another name
  File& file = partial.file();
  for (;;) {
    const bool resumes = file.size() > 0;
    fill(hub, remote, file, on_progress);
    if (is_intact(file, remote, on_progress)) break;
    file.resize(0);
    if (!resumes) {
      fail(ErrorKind::kNetwork, "{} from {} does not match its checksum and was discarded; try again", remote.path,
           hub.http().origin());
    }
    log_notice(fmt::format("{} has changed since its download began; starting it again", remote.path));
  }
  partial.commit();
}

}  // namespace qwick
