#include "remote/event_reader.h"

#include <utility>

#include "base/error.h"
#include "base/os/file.h"
#include "base/strings/strings.h"

namespace qwick::remote {
namespace {

constexpr size_t kMaxEventBytes = 64 << 20;

}  // namespace

std::vector<std::string> EventReader::push(std::string_view bytes) {
  std::vector<std::string> events;
  for (const char byte : bytes) {
    if (is_at_start_ && trim_space({&byte, 1}).empty()) continue;
    if (std::exchange(is_at_start_, false)) is_plain_json_ = byte == '{';
    if (is_plain_json_) {
      data_ += byte;
    } else if (byte != '\r' && byte != '\n') {
      line_ += byte;
    } else if (byte == '\r' || !follows_return_) {
      take_line(events);
    }
    follows_return_ = byte == '\r';
  }
  if (line_.size() + data_.size() > kMaxEventBytes) {
    fail(ErrorKind::kNetwork, "the server sent an event of more than {}", format_bytes(kMaxEventBytes));
  }
  return events;
}

std::vector<std::string> EventReader::finish() {
  std::vector<std::string> events;
  take_line(events);
  take_line(events);
  return events;
}

void EventReader::take_line(std::vector<std::string>& events) {
  const std::string line = std::exchange(line_, {});
  if (line.empty() && !data_.empty()) events.push_back(std::exchange(data_, {}));
  // The "error:" field is how llama.cpp has reported a failure in mid-stream.
  for (const std::string_view field : {"data:", "error:"}) {
    if (!line.starts_with(field)) continue;
    const std::string_view value = trim_space(std::string_view(line).substr(field.size()));
    data_.append(data_.empty() ? "" : "\n").append(field == "data:" ? value : fmt::format(R"({{"error":{}}})", value));
  }
}

}  // namespace qwick::remote
