#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace qwick {

struct HttpResponse {
  int status = 0;                              // 0 if none arrived
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string error_body;                      // the start of the body, unless the status is 2xx
  std::string failure;                         // why the transfer broke off, if it did
  std::string redirect;                        // the URL that it sends the client on to, if any
  bool timed_out = false;
  bool is_permanent = false;  // the failure is of a kind that another try will not mend

  bool has_content() const { return status / 100 == 2; }
  std::string_view header(const std::string& name) const;
};

// Requests through libcurl, with the environment's proxy and CA settings. Connections are reused.
class HttpClient {
 public:
  enum class Reach { kAnywhere, kPublicAddresses };  // the latter uses no proxy, which would hide the address

  struct Options {
    std::string server;
    std::vector<std::string> credentials;  // header lines, which go only to the server's scheme, host and port
    std::chrono::seconds patience;         // how long to wait for a server that sends nothing
    Reach reach = Reach::kAnywhere;
    std::function<void()> on_tick;  // at least once a second; it may throw
  };
  // Takes each piece of a 2xx body. Returns false, or throws, to end the transfer.
  using Receiver = std::function<bool(const HttpResponse& response, std::string_view bytes)>;

  explicit HttpClient(Options options);

  // The server's "scheme://host:port", without any password that its URL holds.
  const std::string& origin() const { return origin_; }

  void set_patience(std::chrono::seconds patience) { options_.patience = patience; }

  // Follows redirects, and asks for the body from `offset` on.
  HttpResponse get(std::string url, std::uint64_t offset, const Receiver& receive);
  // Sends one request, and follows no redirects.
  HttpResponse get_once(const std::string& url, std::uint64_t offset, const Receiver& receive);
  // This follows no redirects either.
  HttpResponse post_json(const std::string& url, const std::string& body, const Receiver& receive);

 private:
  HttpResponse perform(const std::string& url, std::vector<std::string> header_lines, const Receiver& receive);

  Options options_;
  std::string origin_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

// The parts of a URL, in lower case.
struct WebAddress {
  std::string scheme, host, port;

  bool has_usual_port() const { return port == (scheme == "https" ? "443" : "80"); }
};

// Empty unless the URL is a sound http or https one.
std::optional<WebAddress> parse_web_address(const std::string& url);
inline bool is_web_address(const std::string& url) { return parse_web_address(url).has_value(); }

}  // namespace qwick
