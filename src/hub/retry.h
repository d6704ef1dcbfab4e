#pragma once

#include <string>

#include "hub/http.h"
#include "hub/sites.h"
#include "qwick/error.h"

namespace qwick {

// The server can be reached, but its rate limit asks for a longer wait than we accept.
class RateLimitError : public Error {
 public:
  explicit RateLimitError(const std::string& message) : Error(ErrorKind::kNetwork, message) {}
};

// Decides what follows a request that failed: a pause and another try, or an Error.
class Retries {
 public:
  // `subject` is what was asked for, and `server` who was asked.
  Retries(std::string subject, const Site& site, std::string server, int attempts);

  void pause_or_fail(const HttpResponse& response);
  // A transfer that keeps getting further is never given up.
  void note_progress() { failures_ = refusals_ = 0; }

 private:
  void wait_out_rate_limit(const HttpResponse& response);

  std::string subject_;
  const Site& site_;
  std::string server_;
  int attempts_;
  int failures_ = 0;
  int refusals_ = 0;  // how often the server has refused us for its rate limit
};

}  // namespace qwick
