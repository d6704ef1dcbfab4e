#include "server/pictures.h"

#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "qwick/download.h"
#include "server/data_url.h"
#include "server/refusal.h"

namespace qwick::server {

Picture PictureReader::read(const Field& part, const std::string& url, int max_pixels) const {
  try {
    call_.model().require_pictures();
    const std::string file = is_data_url(url) ? read_data_url(url) : fetch(url);
    Picture picture =
        call_.model().read_picture(file, {.max_pixels = max_pixels, .on_progress = [this] { check_time(); }});
    call_.hold(std::uint64_t{3} * picture.width * picture.height);
    return picture;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kOutOfMemory) throw;
    const std::string problem = fmt::format("cannot be used: {}", error.what());
    if (error.kind() == ErrorKind::kUnsupported) part.refuse_as_unsupported(problem);
    part.refuse(problem);
  }
}

std::string PictureReader::fetch(const std::string& url) const {
  const Service& service = call_.service();
  if (!is_web_url(url)) {
    fail(ErrorKind::kInvalidArgument, "its URL must begin with data:, https:// or http://; the server reads no files");
  }
  if (service.options.access.media_hosts.empty()) {
    fail(ErrorKind::kRefused, "this server fetches no URLs; send a data URL, or start it with --allowed-media-domains");
  }
  std::uint64_t held = 0;
  return download(url, {.allowed_hosts = service.options.access.media_hosts,
                        .max_bytes = service.shares.body_bytes,
                        .timeout = service.options.limits.client_timeout,
                        .on_progress = [&](std::uint64_t bytes) {
                          check_time();
                          call_.hold(bytes - std::exchange(held, bytes));
                        }});
}

void PictureReader::check_time() const {
  call_.throw_if_ended();
  if (Clock::now() < deadline_) return;
  fail(ErrorKind::kInvalidArgument, "the request's pictures take longer to get than the server's --client-timeout");
}

}  // namespace qwick::server
