#include "base/json/json.h"

#include "base/error.h"

namespace qwick {
namespace {

// The library's own depth callback makes parsing quadratic in the size of an object, so count brackets first.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin, ErrorKind kind) {
  if (nests_too_deeply(text)) fail(kind, "{} nests deeper than {} levels", origin, kMaxJsonDepth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail(kind, "{} is not valid JSON: {}", origin, reason.substr(reason.find("] ") + 2));
  }
}

}  // namespace qwick
