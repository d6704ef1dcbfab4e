#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "remote/types.h"

namespace qwick::remote {

// Puts a reply together from the chunks of a chat or a completion, and times them from its own construction on.
class ReplyReader {
 public:
  explicit ReplyReader(std::function<void(const Delta&)> on_delta) : on_delta_(std::move(on_delta)) {}

  // Takes one event's data. Throws if it reports an error, or is not a chunk of a reply.
  void take(std::string_view event);
  // Throws if the reply has not ended.
  CountedReply finish();
  CountedReply cancel();

 private:
  using Clock = std::chrono::steady_clock;

  void take_chunk(std::string_view event);
  void note_token();

  std::function<void(const Delta&)> on_delta_;
  const Clock::time_point start_ = Clock::now();
  CountedReply reply_;
  int chunks_ = 0;  // those that held a token
  bool has_ended_ = false;
};

// The message in the body of a refusal, in whichever way the server has wrapped it.
std::string words_of_error(std::string_view body);

}  // namespace qwick::remote
