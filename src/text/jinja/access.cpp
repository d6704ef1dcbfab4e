#include "text/jinja/access.h"

#include <algorithm>
#include <optional>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace qwick::jinja {
namespace {

using Type = Value::Type;

void require_defined(const Value& value) {
  if (!value.is_defined()) fail_render("cannot look inside {}", value.describe());
}

Value substring(const MarkedText& text, size_t first, size_t count) {
  const size_t begin = offset_of_character(text.view(), first);
  return Value::string(text.substr(begin, offset_of_character(text.view().substr(begin), count)));
}

std::optional<Value> find_part(const Value& value, const Value& key, Budget& budget) {
  if (value.is(Type::kDict)) {
    if (const Value* found = find_entry(value.entries(), key, budget)) return *found;
  } else if (value.is(Type::kObject) && key.is(Type::kString)) {
    return value.as_object().attribute(key.view());
  } else if ((value.has_items() || value.is(Type::kString)) && key.is_integral()) {
    const std::int64_t size = length(value, budget);
    const std::int64_t index = key.as_integer() + (key.as_integer() < 0 ? size : 0);
    if (index >= 0 && index < size) return value.has_items() ? value.items()[index] : substring(value.text(), index, 1);
  }
  return std::nullopt;
}

struct Range {
  std::int64_t first, count, step;
};

Range resolve(const Slice& slice, std::int64_t size) {
  const std::int64_t step = slice.step.is(Type::kNone) ? 1 : std::clamp(slice.step.as_integer(), -size - 1, size + 1);
  if (step == 0) fail_render("a slice's step may not be zero");
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = step > 0 ? size : size - 1;
  const auto bound = [&](const Value& given, std::int64_t otherwise) {
    if (given.is(Type::kNone)) return otherwise;
    return std::clamp(given.as_integer() + (given.as_integer() < 0 ? size : 0), lowest, highest);
  };
  const std::int64_t first = bound(slice.start, step > 0 ? lowest : highest);
  const std::int64_t stop = bound(slice.stop, step > 0 ? highest : lowest);
  return {first, std::max<std::int64_t>(0, (stop - first + step + (step > 0 ? -1 : 1)) / step), step};
}

}  // namespace

Value get_attribute(const Value& value, const Value& name, Budget& budget) {
  require_defined(value);
  if (std::optional<Value> method = bind_method(value, name.view())) return *method;
  std::optional<Value> part = find_part(value, name, budget);
  return part ? std::move(*part) : Value::undefined(name.view());
}

Value get_item(const Value& value, const Value& key, Budget& budget) {
  require_defined(value);
  if (std::optional<Value> part = find_part(value, key, budget)) return *part;
  if (!key.is(Type::kString)) return {};
  return bind_method(value, key.view()).value_or(Value::undefined(key.view()));
}

Value get_slice(const Value& value, const Slice& slice, Budget& budget) {
  const bool is_string = value.is(Type::kString);
  if (!is_string && !value.has_items()) fail_render("cannot slice {}", value.describe());
  const Range range = resolve(slice, length(value, budget));
  if (is_string && range.step == 1) return substring(value.text(), range.first, range.count);

  const Value all = iterate(value, budget);
  budget.spend(range.count * sizeof(Value));
  Items items;
  for (std::int64_t i = 0; i < range.count; ++i) items.push_back(all.items()[range.first + i * range.step]);
  if (!is_string) return value.is(Type::kList) ? Value::list(std::move(items)) : Value::tuple(std::move(items));
  MarkedText text;
  for (const Value& character : items) text.append(character.text());
  return Value::string(std::move(text));
}

std::int64_t length(const Value& value, Budget& budget) {
  if (!value.is_defined()) return 0;
  if (value.has_items()) return std::ssize(value.items());
  if (value.is(Type::kDict)) return std::ssize(value.entries());
  if (!value.is(Type::kString)) fail_render("{} has no length", value.describe());
  budget.spend(value.view().size());
  return static_cast<std::int64_t>(count_characters(value.view()));
}

Value iterate(const Value& value, Budget& budget) {
  if (value.has_items()) return value;
  Items items;
  if (value.is(Type::kString)) {
    items = characters(value.text());
  } else if (value.is(Type::kDict)) {
    for (const auto& [key, entry] : value.entries()) items.push_back(key);
  } else if (value.is_defined()) {
    fail_render("cannot loop over {}", value.describe());
  }
  return budget.spend_on(Value::list(std::move(items)));
}

Value list_entries(const Value& mapping) {
  Items items;
  for (const auto& [key, value] : mapping.entries()) items.push_back(Value::tuple({key, value}));
  return Value::list(std::move(items));
}

}  // namespace qwick::jinja
