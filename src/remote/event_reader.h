#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace qwick::remote {

// Finds the data of server-sent events in bytes that may be cut anywhere.
class EventReader {
 public:
  std::vector<std::string> push(std::string_view bytes);
  // Returns a last event that no blank line has closed, or the whole body if that was one JSON value and not a stream.
  std::vector<std::string> finish();

 private:
  void take_line(std::vector<std::string>& events);

  std::string line_;
  std::string data_;
  bool is_at_start_ = true;
  bool is_plain_json_ = false;
  bool follows_return_ = false;
};

}  // namespace qwick::remote
