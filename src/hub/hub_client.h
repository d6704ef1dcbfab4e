#pragma once

#include <string>
#include <string_view>

#include "hub/http.h"
#include "hub/remote_file.h"
#include "hub/sites.h"

namespace qwick {

// One hub, or its mirror. Reads its settings from the environment when it is made.
class HubClient {
 public:
  // A hub is on trial when there is another to fall back on. It then gets only seconds for its first answer.
  enum class Standing { kTrusted, kOnTrial };
  struct Page {
    std::string body;
    std::string links;  // the Link header
  };

  explicit HubClient(const Site& site, Standing standing = Standing::kTrusted);

  const Site& site() const { return site_; }
  const std::string& endpoint() const { return endpoint_; }
  HttpClient& http() { return http_; }

  // `subject` names what the page is about, in errors.
  Page get_page(const std::string& url, const std::string& subject);

 private:
  const Site& site_;
  Standing standing_;
  std::string endpoint_;
  HttpClient http_;
};

// An empty revision is the default branch.
Listing list_repository(HubClient& hub, const std::string& repository, std::string_view revision);

}  // namespace qwick
