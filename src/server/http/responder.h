#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "server/budget.h"
#include "server/http/message.h"
#include "server/wakeup.h"

namespace qwick::server::http {

// Carries one response from the thread that makes it to the connection. No call waits for the client.
class Responder {
 public:
  struct Output {
    std::string bytes;
    Lease memory;
    bool is_last = false;
    bool keep_alive = false;
  };

  // `on_output` says that take() has something. It runs under a lock, so it must only pass the word on.
  Responder(Framing framing, Budget& memory, std::function<void()> on_output);

  // Either the whole response,
  void send(const Response& response);
  // or its head and then its body in pieces.
  void open_stream(const Response& head);
  void write(std::string_view piece);
  void close_stream();

  bool client_left() const { return client_left_; }
  // Whether the client reads so slowly that writing should pause.
  bool is_backed_up() const;
  // Signalled when either of those changes.
  const std::shared_ptr<Wakeup>& wakeup() const { return wakeup_; }

  // The connection's side.
  Output take();
  bool is_complete() const;
  void close_afterwards();
  void abandon();

 private:
  std::string format_head(const Response& response, std::string_view framing_header) const;
  void queue(std::string_view bytes);

  Budget& budget_;
  const std::function<void()> on_output_;
  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
  std::atomic<bool> client_left_ = false;

  mutable std::mutex mutex_;
  Framing framing_;
  std::string unsent_;
  Lease memory_;
  bool complete_ = false;
};

}  // namespace qwick::server::http
