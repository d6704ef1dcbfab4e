#include "server/core/event_stream.h"

#include "base/fmt.h"

namespace qwick::server {

http::Headers EventStream::headers_for(Framing framing) {
  const char* type = framing == Framing::kLines ? "application/x-ndjson" : "text/event-stream; charset=utf-8";
  // The last header keeps nginx from holding events back.
  return {{"Content-Type", type}, {"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
}

EventStream::EventStream(Channel& channel, Framing framing, const http::Response& head,
                         std::chrono::milliseconds longest_silence)
    : channel_(channel), framing_(framing), longest_silence_(longest_silence), last_write_(Clock::now()) {
  channel_.open_stream(head);
}

void EventStream::write(std::string_view name, std::string_view data) {
  write_bytes(framing_ == Framing::kLines    ? fmt::format("{}\n", data)
              : framing_ == Framing::kEvents ? fmt::format("data: {}\n\n", data)
                                             : fmt::format("event: {}\ndata: {}\n\n", name, data));
}

void EventStream::keep_alive() {
  if (Clock::now() < next_keep_alive()) return;
  // Clients that read JSON lines take a blank line for bad JSON, but ignore a space before the next object.
  write_bytes(channel_.is_backed_up() ? "" : framing_ == Framing::kLines ? " " : ": keep-alive\n\n");
}

void EventStream::write_bytes(std::string_view bytes) {
  channel_.write(bytes);
  last_write_ = Clock::now();
}

}  // namespace qwick::server
