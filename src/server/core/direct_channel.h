#pragma once

#include <functional>
#include <utility>

#include "server/core/channel.h"
#include "server/core/refusal.h"

namespace qwick::server {

// For a call that runs on its caller's thread, and leaves its response here.
class DirectChannel final : public Channel {
 public:
  explicit DirectChannel(std::function<bool()> has_left) : has_left_(std::move(has_left)) {}

  http::Response& response() { return response_; }

  void send(const http::Response& response) override { response_ = response; }
  void open_stream(const http::Response& /*head*/) override {
    throw Refusal(400, "unsupported_value", "stream must be false here", "stream");
  }
  // Never reached, since no stream opens.
  void write(std::string_view /*piece*/) override {}
  void close_stream() override {}

  bool client_left() const override { return has_left_(); }
  bool is_backed_up() const override { return false; }
  Clock::duration poll_interval() const override { return std::chrono::milliseconds(50); }

 private:
  std::function<bool()> has_left_;
  http::Response response_;
};

}  // namespace qwick::server
