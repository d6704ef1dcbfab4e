#pragma once

#include "server/call.h"

namespace qwick::server {

// Reads the pictures of one request, all within the time that a client has to send one.
class PictureReader {
 public:
  explicit PictureReader(Call& call)
      : call_(call), deadline_(Clock::now() + call.service().options.limits.client_timeout) {}

  // From a data URL, or from a host that the operator allows. A refusal blames the part.
  Picture read(const Field& part, const std::string& url, int max_pixels) const;

 private:
  std::string fetch(const std::string& url) const;
  void check_time() const;

  Call& call_;
  Clock::time_point deadline_;
};

}  // namespace qwick::server
