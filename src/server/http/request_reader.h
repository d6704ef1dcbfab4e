#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/core/budget.h"
#include "server/http/message.h"

namespace qwick::server::http {

inline constexpr size_t kMaxHeadBytes = 16 << 10;
inline constexpr int kMaxHeaders = 100;

// Makes one request out of bytes as they arrive.
class RequestReader {
 public:
  enum class Progress { kNeedsMore, kHasHead, kComplete };

  // The body is charged to `memory` as it comes, so that a length that is only announced keeps nobody out.
  RequestReader(std::uint64_t max_body_bytes, Budget& memory);
  ~RequestReader();

  // Takes what it can use from the front of `input`, and pauses once after the head. Throws a Refusal.
  Progress advance(std::string& input);

  // Returns the request, as far as it has been read.
  Request& request() { return request_; }
  Framing framing() const { return framing_; }
  bool expects_continue() const;

 private:
  struct Parser;

  size_t parse(std::string& input);
  Progress read_head(std::string& input);
  void adopt_head();
  void check_head() const;
  Progress read_body(std::string& input);
  void check_body_size(std::uint64_t bytes) const;

  std::unique_ptr<Parser> parser_;
  std::uint64_t max_body_bytes_;
  Request request_;
  Framing framing_;
};

}  // namespace qwick::server::http
