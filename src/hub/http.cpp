#include "hub/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <new>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/os/process.h"
#include "base/strings/strings.h"
#include "hub/public_address.h"

namespace qwick {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxRedirects = 10;
constexpr size_t kMaxErrorBody = 4096;
constexpr size_t kMaxHeaderBytes = 256 << 10;

std::optional<std::string> origin_of(const std::string& url) {
  const std::optional<WebAddress> address = parse_web_address(url);
  if (!address) return std::nullopt;
  return fmt::format("{}://{}{}", address->scheme, address->host, address->has_usual_port() ? "" : ":" + address->port);
}

// libcurl reads the proxy variables itself, but leaves these to the program.
void trust_configured_authorities(CURL* curl) {
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const std::optional<std::string> bundle = environment(name)) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, bundle->c_str());
      curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle->c_str());
      break;
    }
  }
  if (const auto folder = environment("SSL_CERT_DIR")) curl_easy_setopt(curl, CURLOPT_CAPATH, folder->c_str());
}

// One request in flight: what libcurl's callbacks share.
struct Transfer {
  const HttpClient::Receiver& receive;
  const HttpClient::Options& options;
  HttpResponse response;
  std::exception_ptr exception;
  Clock::time_point last_heard = Clock::now();
  size_t header_bytes = 0;
  bool met_private_address = false;

  bool take_header(std::string_view line) {
    header_bytes += line.size();
    if (header_bytes > kMaxHeaderBytes) fail(ErrorKind::kNetwork, "the server's headers do not end");
    if (line.starts_with("HTTP/")) {
      // An interim answer may have come first.
      response = {.status = parse_integer<int>(line.substr(line.find(' ') + 1, 3)).value_or(0)};
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string& value = response.headers[to_lower_case(line.substr(0, colon))];
      value.append(value.empty() ? "" : ", ").append(trim_space(line.substr(colon + 1)));
    }
    return true;
  }

  bool take_body(std::string_view bytes) {
    if (response.has_content()) return bytes.empty() || receive(response, bytes);
    response.error_body += bytes.substr(0, kMaxErrorBody - response.error_body.size());
    return response.error_body.size() < kMaxErrorBody;
  }

  // An exception must not unwind through libcurl.
  template <bool (Transfer::*Take)(std::string_view)>
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    try {
      const bool wants_more = (transfer.*Take)({bytes, count});
      transfer.last_heard = Clock::now();
      return wants_more ? count : 0;
    } catch (...) {
      transfer.exception = std::current_exception();
      return 0;
    }
  }

  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    try {
      if (transfer.options.on_tick && !transfer.exception) transfer.options.on_tick();
    } catch (...) {
      transfer.exception = std::current_exception();
    }
    return transfer.exception || Clock::now() - transfer.last_heard > transfer.options.patience ? 1 : 0;
  }

  // libcurl calls this with the very address that it is about to use, so a name cannot resolve to another one after the
  // check.
  static curl_socket_t open_if_public(void* self, curlsocktype /*purpose*/, curl_sockaddr* to) {
    const std::optional<IpAddress> address = ip_address_of(to->addr);
    if (address && is_public_address(*address))
      return static_cast<curl_socket_t>(open_socket(to->family, to->socktype, to->protocol));
    static_cast<Transfer*>(self)->met_private_address = true;
    return CURL_SOCKET_BAD;
  }
};

}  // namespace

std::string_view HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpClient::HttpClient(Options options) : options_(std::move(options)), curl_(nullptr, curl_easy_cleanup) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) fail(ErrorKind::kNetwork, "cannot start libcurl: {}", curl_easy_strerror(started));
  const std::optional<std::string> origin = origin_of(options_.server);
  QWICK_ASSERT(origin.has_value());
  origin_ = *origin;

  curl_.reset(curl_easy_init());
  CURL* curl = curl_.get();
  if (curl == nullptr) throw std::bad_alloc();
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "qwick/" QWICK_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Transfer::on_bytes<&Transfer::take_header>);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes<&Transfer::take_body>);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  // With HTTP/2, a retry would go back to the very connection that stalled.
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  trust_configured_authorities(curl);
  // As in browsers, a list of revoked certificates that cannot be reached is no failure. Only Windows' TLS asks for
  // any.
  curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, static_cast<long>(CURLSSLOPT_REVOKE_BEST_EFFORT));
  if (options_.reach == Reach::kPublicAddresses) {
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, &Transfer::open_if_public);
  }
}

// libcurl could follow redirects itself, but before 7.83 it passed the token on to other ports and schemes.
HttpResponse HttpClient::get(std::string url, std::uint64_t offset, const Receiver& receive) {
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    HttpResponse response = get_once(url, offset, receive);
    if (response.redirect.empty()) return response;
    url = response.redirect;
    const std::optional<std::string> origin = origin_of(url);
    if (!origin || (origin_.starts_with("https:") && !origin->starts_with("https:"))) {
      return {.failure = "it redirects to an address that is not secure", .is_permanent = true};
    }
  }
  return {.failure = "it redirects too many times", .is_permanent = true};
}

HttpResponse HttpClient::get_once(const std::string& url, std::uint64_t offset, const Receiver& receive) {
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_RANGE, offset > 0 ? fmt::format("{}-", offset).c_str() : nullptr);
  return perform(url, {}, receive);
}

HttpResponse HttpClient::post_json(const std::string& url, const std::string& body, const Receiver& receive) {
  curl_easy_setopt(curl_.get(), CURLOPT_RANGE, nullptr);
  curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDS, body.c_str());
  // The empty Expect header keeps a long body from waiting up to a second for a "100 Continue" that not every server
  // sends.
  return perform(url, {"Content-Type: application/json", "Expect:"}, receive);
}

HttpResponse HttpClient::perform(const std::string& url, std::vector<std::string> header_lines,
                                 const Receiver& receive) {
  if (origin_of(url) == origin_) {
    header_lines.insert(header_lines.end(), options_.credentials.begin(), options_.credentials.end());
  }
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& line : header_lines) headers.reset(curl_slist_append(headers.release(), line.c_str()));
  Transfer transfer{.receive = receive, .options = options_};
  std::array<char, CURL_ERROR_SIZE> detail{};
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  if (options_.reach != Reach::kPublicAddresses) {
    const std::optional<std::string> proxy = system_proxy_for(url);
    curl_easy_setopt(curl, CURLOPT_PROXY, proxy ? proxy->c_str() : nullptr);
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (transfer.exception) std::rethrow_exception(transfer.exception);

  HttpResponse& response = transfer.response;
  const char* target = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &target);
  if (response.status / 100 == 3 && target != nullptr) response.redirect = target;
  if (transfer.met_private_address && response.status == 0) {
    response.failure = "its address is not a public one";
  } else if (code == CURLE_ABORTED_BY_CALLBACK) {
    response.failure = fmt::format("nothing arrived for {} s", options_.patience.count());
    response.timed_out = true;
  } else if (code != CURLE_OK && code != CURLE_WRITE_ERROR) {  // the latter is our own doing
    response.failure = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
    response.is_permanent = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    if (response.is_permanent) response.failure += "; SSL_CERT_FILE names the authorities to trust";
  }
  return std::move(response);
}

std::optional<WebAddress> parse_web_address(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which) {
    char* raw = nullptr;
    curl_url_get(parsed.get(), which, &raw, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> text(raw, curl_free);
    return to_lower_case(text ? text.get() : "");
  };
  WebAddress address = {part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT)};
  if (address.scheme != "http" && address.scheme != "https") return std::nullopt;
  return address;
}

}  // namespace qwick
