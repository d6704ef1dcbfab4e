#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "server/core/budget.h"
#include "server/core/channel.h"
#include "server/http/message.h"

namespace qwick::server::http {

// Frames a response, and holds it until the connection takes it.
class Responder final : public Channel {
 public:
  struct Output {
    std::string bytes;
    Reservation memory;
    bool is_last = false;
    bool keep_alive = false;
    std::string_view static_bytes;  // These are sent after `bytes`.
  };

  // `on_output` is called when take() has something to return. It runs under a lock, so it must only post a
  // notification.
  Responder(Framing framing, Budget& memory, std::function<void()> on_output);

  void send(const Response& response) override;
  void open_stream(const Response& head) override;
  void write(std::string_view piece) override;
  void close_stream() override;
  bool client_left() const override { return client_left_; }
  bool is_backed_up() const override;

  // The connection calls these, from the I/O thread.
  Output take();
  bool is_complete() const;
  void close_afterwards();
  void abandon();

 private:
  std::string format_head(const Response& response, std::string_view framing_header) const;
  void queue(std::string_view bytes);

  Budget& budget_;
  const std::function<void()> on_output_;
  std::atomic<bool> client_left_ = false;

  mutable std::mutex mutex_;
  Framing framing_;
  std::string unsent_;
  std::string_view static_body_;
  Reservation memory_;
  bool complete_ = false;
};

}  // namespace qwick::server::http
