#include "grammar/schema_types.h"

#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "base/strings/percent_coding.h"
#include "base/strings/strings.h"

namespace qwick::grammar {
namespace {

std::string unescaped(std::string_view step) {
  std::string name;
  for (size_t i = 0; i < step.size(); ++i) {
    const bool is_escape = step[i] == '~' && i + 1 < step.size();
    name += !is_escape ? step[i] : step[++i] == '1' ? '/' : '~';
  }
  return name;
}

class TypeFinder {
 public:
  explicit TypeFinder(const OrderedJson& root) : root_(root) {}

  // Returns the types that the schema allows for its value, or for `member` of that value if one is given.
  JsonTypes find(const OrderedJson& schema, std::optional<std::string_view> member) {
    if (--visits_left_ < 0) return kAnyType;
    JsonTypes types = member ? own_member_types(schema, *member) : own_types(schema);
    if (const OrderedJson* reference = find_keyword(schema, "$ref"); reference != nullptr && reference->is_string()) {
      const OrderedJson* target = resolve_reference(root_, reference->get_ref<const std::string&>());
      if (target != nullptr) types &= find(*target, member);
    }
    if (const OrderedJson* parts = find_keyword(schema, "allOf")) {
      for (const OrderedJson& part : *parts) types &= find(part, member);
    }
    for (const std::string_view keyword : {"anyOf", "oneOf"}) {
      const OrderedJson* options = find_keyword(schema, keyword);
      if (options == nullptr) continue;
      JsonTypes of_any = 0;
      for (const OrderedJson& option : *options) of_any |= find(option, member);
      types &= of_any;
    }
    return types;
  }

 private:
  JsonTypes own_member_types(const OrderedJson& schema, std::string_view member) {
    const OrderedJson* properties = find_keyword(schema, "properties");
    const OrderedJson* own = properties != nullptr ? find_keyword(*properties, member) : nullptr;
    if (own == nullptr && find_keyword(schema, "patternProperties") == nullptr) {
      own = find_keyword(schema, "additionalProperties");
    }
    return own != nullptr ? find(*own, std::nullopt) : kAnyType;
  }

  const OrderedJson& root_;
  int visits_left_ = 512;  // references may go round in a circle
};

}  // namespace

JsonTypes type_of(const OrderedJson& value) {
  if (value.is_number()) return std::floor(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
  return types_named(value.type_name());
}

JsonTypes types_named(std::string_view name) {
  constexpr std::pair<std::string_view, JsonTypes> kNames[] = {
      {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger}, {"number", kNumber},
      {"string", kString}, {"array", kArray},     {"object", kObject}};
  for (const auto& [known, types] : kNames) {
    if (name == known) return types;
  }
  return 0;
}

const OrderedJson* find_keyword(const OrderedJson& schema, std::string_view keyword) {
  if (!schema.is_object()) return nullptr;
  for (const auto& [name, value] : members_of(schema)) {
    if (name == keyword) return &value;
  }
  return nullptr;
}

const OrderedJson* resolve_reference(const OrderedJson& root, std::string_view reference) {
  if (reference != "#" && !reference.starts_with("#/")) return nullptr;
  const std::string pointer = percent_decode(reference);  // in a URL it is escaped twice
  const std::vector<std::string_view> steps = split_at(pointer, '/');
  const OrderedJson* place = &root;
  for (const std::string_view step : std::span(steps).subspan(1)) {
    const std::optional<size_t> index = place->is_array() ? parse_integer<size_t>(step) : std::nullopt;
    place = index && *index < place->size() ? &(*place)[*index] : find_keyword(*place, unescaped(step));
    if (place == nullptr) break;
  }
  return place;
}

JsonTypes own_types(const OrderedJson& schema) {
  JsonTypes types = schema == false ? 0 : kAnyType;
  if (const OrderedJson* names = find_keyword(schema, "type")) {
    JsonTypes named = 0;
    for (const OrderedJson& name : *names) named |= name.is_string() ? types_named(name.get<std::string>()) : 0;
    if (named != 0) types &= named;
  }
  if (const OrderedJson* values = find_keyword(schema, "enum")) {
    JsonTypes listed = 0;
    for (const OrderedJson& value : *values) listed |= type_of(value);
    types &= listed;
  }
  if (const OrderedJson* value = find_keyword(schema, "const")) types &= type_of(*value);
  return types;
}

JsonTypes types_of_member(const OrderedJson& root, std::string_view name) {
  const JsonTypes types = TypeFinder(root).find(root, name);
  return types != 0 ? types : kAnyType;
}

}  // namespace qwick::grammar
