#pragma once

#include <string>
#include <vector>

#include "hub/http.h"
#include "hub/remote_file.h"

namespace qwick {

// The files of one commit. Their URLs name that commit, so a push during a download cannot mix two versions.
struct Listing {
  std::string commit;
  std::vector<RemoteFile> files;
};

// The Hugging Face hub, or the mirror at HF_ENDPOINT. Reads its settings from the environment when it is made.
class HuggingFace {
 public:
  HuggingFace();

  static bool is_switched_off();  // by HF_HUB_OFFLINE

  Listing list(const std::string& repository, std::string_view revision);
  HttpClient& http() { return http_; }

 private:
  struct Page;
  Page get_page(const std::string& url, const std::string& repository);

  std::string endpoint_;
  HttpClient http_;
};

}  // namespace qwick
