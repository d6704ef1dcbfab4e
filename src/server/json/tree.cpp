#include "server/json/tree.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/fmt.h"
#include "base/json.h"
#include "server/refusal.h"

namespace qwick::server {
namespace {

[[noreturn]] void refuse(const std::string& problem) { throw Refusal(400, "invalid_json", "the body " + problem); }

// The library's own builder searches an ordered object at every insertion, which is quadratic.
class TreeBuilder {
 public:
  explicit TreeBuilder(size_t max_values) : max_values_(max_values), open_(1) {}

  JsonTree result() { return std::move(open_.front().values.front()); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(value); }
  bool binary(JsonTree::binary_t& /*value*/) { return false; }
  bool start_array(size_t /*size*/) { return open(); }
  bool start_object(size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    open_.back().names.push_back(name);
    return true;
  }

  bool end_array() { return add(close().values); }

  bool end_object() {
    Container parts = close();
    refuse_repeats(parts.names);
    JsonTree::object_t members;
    members.reserve(parts.names.size());
    for (size_t i = 0; i < parts.names.size(); ++i) {
      members.emplace_back(std::move(parts.names[i]), std::move(parts.values[i]));
    }
    return add(std::move(members));
  }

  bool parse_error(size_t position, const std::string& /*token*/, const JsonTree::exception& /*error*/) {
    refuse(fmt::format("is not valid JSON in UTF-8: see byte {}", position));
  }

 private:
  struct Container {
    std::vector<std::string> names;
    JsonTree::array_t values;
  };

  static void refuse_repeats(const std::vector<std::string>& names) {
    std::vector<std::string_view> sorted(names.begin(), names.end());
    std::ranges::sort(sorted);
    if (const auto repeat = std::ranges::adjacent_find(sorted); repeat != sorted.end()) {
      refuse(fmt::format("has the field \"{}\" twice in one object", safe_name(*repeat)));
    }
  }

  bool add(JsonTree value) {
    if (++values_ > max_values_) refuse(fmt::format("has more than {} JSON values", max_values_));
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (std::ssize(open_) > kMaxJsonDepth) refuse(fmt::format("nests deeper than {} levels", kMaxJsonDepth));
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  size_t max_values_;
  size_t values_ = 0;
  std::vector<Container> open_;  // the first holds the root
};

}  // namespace

JsonTree parse_tree(std::string_view text, size_t max_values) {
  TreeBuilder builder(max_values);
  JsonTree::sax_parse(text, &builder);
  return builder.result();
}

}  // namespace qwick::server
