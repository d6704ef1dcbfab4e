#include "text/jinja/from_json.h"

#include <cstdint>
#include <nlohmann/json.hpp>

namespace qwick::jinja {
namespace {

Value convert(const nlohmann::ordered_json& json, Origin origin, int depth) {
  if (depth > Value::kMaxDepth) fail(ErrorKind::kInvalidArgument, "JSON nests deeper than {} levels", Value::kMaxDepth);
  if (json.is_string()) return Value::string(json.get_ref<const std::string&>(), origin);
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX)) {
    return Value::real(json.get<double>());
  }
  if (json.is_number()) return Value::integer(json.get<std::int64_t>());
  if (json.is_array()) {
    Items items;
    for (const auto& item : json) items.push_back(convert(item, origin, depth + 1));
    return Value::list(std::move(items));
  }
  if (json.is_object()) {
    Entries entries;
    for (auto member = json.begin(); member != json.end(); ++member) {
      entries.emplace_back(Value::string(member.key(), origin), convert(member.value(), origin, depth + 1));
    }
    return Value::dict(std::move(entries));
  }
  return Value::none();
}

}  // namespace

Value from_json(const nlohmann::ordered_json& json, Origin origin) { return convert(json, origin, 0); }

}  // namespace qwick::jinja
