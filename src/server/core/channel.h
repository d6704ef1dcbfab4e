#pragma once

#include <memory>
#include <string_view>

#include "server/core/clock.h"
#include "server/core/wakeup.h"
#include "server/http/message.h"

namespace qwick::server {

// Carries one response from the thread that makes it to its client. No call waits for the client.
class Channel {
 public:
  virtual ~Channel() = default;

  // Sends a whole response. A response is either sent this way or streamed.
  virtual void send(const http::Response& response) = 0;
  // These stream a response: first its head, and then its body in pieces.
  virtual void open_stream(const http::Response& head) = 0;
  virtual void write(std::string_view piece) = 0;
  virtual void close_stream() = 0;

  virtual bool client_left() const = 0;
  // Whether the client reads so slowly that writing should pause.
  virtual bool is_backed_up() const = 0;
  // This is signalled when client_left() or is_backed_up() changes, if the channel can detect that.
  const std::shared_ptr<Wakeup>& wakeup() const { return wakeup_; }
  // A channel that cannot signal those changes must be polled this often.
  virtual Clock::duration poll_interval() const { return std::chrono::hours(1); }

 private:
  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
};

}  // namespace qwick::server
