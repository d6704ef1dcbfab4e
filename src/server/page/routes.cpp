#include "server/page/routes.h"

#include <algorithm>

#include "base/error.h"
#include "base/fmt.h"
#include "server/core/call.h"
#include "server/page/files.h"

namespace qwick::server::page {
namespace {

// The page may run nothing inline and load nothing from elsewhere. Markup can reach the document only through the
// sanitiser.
constexpr const char* kSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types dompurify";

const char* type_of(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".svg")) return "image/svg+xml";
  QWICK_ASSERT(path == "/");
  return "text/html; charset=utf-8";
}

}  // namespace

void send_file(Call& call) {
  const std::span<const EmbeddedFile> files = embedded_files();
  if (files.empty()) {
    throw Refusal(404, "not_found",
                  "this qwick was built without its chat page, whose libraries were missing; `make` installs them");
  }
  const auto file = std::ranges::find(files, std::string_view(call.path()), &EmbeddedFile::path);
  if (file == files.end()) throw Refusal(404, "not_found", "the chat page has no such file");

  const std::string tag = fmt::format("\"{}\"", file->digest);
  const bool is_known = call.header("if-none-match").value_or("").find(tag) != std::string_view::npos;
  call.reply({.status = is_known ? 304 : 200,
              .headers = {{"Content-Type", type_of(file->path)},
                          {"ETag", tag},
                          {"Cache-Control", "no-cache"},  // so that an upgrade shows at once
                          {"Content-Security-Policy", kSecurityPolicy},
                          {"X-Content-Type-Options", "nosniff"},
                          {"Referrer-Policy", "no-referrer"}},
              .static_body = is_known ? std::string_view() : file->bytes});
}

}  // namespace qwick::server::page
