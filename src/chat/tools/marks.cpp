#include "chat/tools/marks.h"

#include <algorithm>

namespace qwick {
namespace {

Sighting sight_one(std::string_view text, bool has_ended, std::string_view pattern) {
  for (const char wanted : pattern) {
    if (wanted == ' ') {
      while (!text.empty() && is_padding(text[0])) text.remove_prefix(1);
    } else if (text.empty()) {
      return !has_ended ? Sighting::kMaybe : wanted == '$' ? Sighting::kYes : Sighting::kNo;
    } else if (wanted == '$' || text[0] != wanted) {
      return Sighting::kNo;
    } else {
      text.remove_prefix(1);
    }
  }
  return Sighting::kYes;
}

}  // namespace

Sighting sight(std::string_view text, bool has_ended, std::initializer_list<std::string_view> patterns) {
  Sighting best = Sighting::kNo;
  for (const std::string_view pattern : patterns) best = std::max(best, sight_one(text, has_ended, pattern));
  return best;
}

}  // namespace qwick
