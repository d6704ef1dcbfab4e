#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace qwick::jinja {
namespace {

using Type = Value::Type;

template <Ends kEnds>
Value strip_method(const Call& call) {
  const auto [letters] = call.bind("chars");
  return Value::string(strip(call.self.text(), letters, kEnds));
}

template <Case kCase>
Value case_method(const Call& call) {
  return Value::string(change_case(call.alone().text(), kCase));
}

template <Ends kEnd>
Value has_affix(const Call& call) {
  const auto [given] = call.bind("affix");
  const std::string_view text = call.self.view();
  const Items affixes = given.is(Type::kTuple) ? given.items() : Items{given};
  return Value::boolean(std::any_of(affixes.begin(), affixes.end(), [&](const Value& affix) {
    return kEnd == Ends::kLeft ? text.starts_with(affix.view()) : text.ends_with(affix.view());
  }));
}

template <Ends kEnd>
Value remove_affix(const Call& call) {
  const auto [affix] = call.bind("affix");
  if (!has_affix<kEnd>(call).truthy()) return call.self;
  const size_t size = affix.view().size();
  return Value::string(call.self.text().substr(kEnd == Ends::kLeft ? size : 0, call.self.view().size() - size));
}

Value split_method(const Call& call) {
  const auto [separator, count] = call.bind("sep", "maxsplit");
  return Value::list(split(call.self.text(), separator, count.is_defined() ? count.as_integer() : -1));
}

Value rsplit_method(const Call& call) {
  const auto reversed = [&](const Value& value) {
    if (!value.is_given()) return value;
    return get_slice(value, {Value::none(), Value::none(), Value::integer(-1)}, call.budget);
  };
  const auto [separator, count] = call.bind("sep", "maxsplit");
  Items parts = split(reversed(call.self).text(), reversed(separator), count.is_defined() ? count.as_integer() : -1);
  for (Value& part : parts) part = reversed(part);
  return reversed(Value::list(std::move(parts)));
}

Value replace_method(const Call& call) {
  const auto [old, replacement, count] = call.bind("old", "new", "count");
  return Value::string(
      replace(call.self.text(), old.view(), replacement.text(), count.is_defined() ? count.as_integer() : -1));
}

Value find_method(const Call& call) {
  const auto [needle] = call.bind("sub");
  const size_t at = find(call.self.view(), needle.view());
  if (at == std::string_view::npos) return Value::integer(-1);
  return Value::integer(static_cast<std::int64_t>(count_characters(call.self.view().substr(0, at))));
}

Value count_method(const Call& call) {
  const auto [needle] = call.bind("sub");
  if (!needle.text().empty()) return Value::integer(std::ssize(split(call.self.text(), needle, -1)) - 1);
  return Value::integer(length(call.self, call.budget) + 1);
}

Value join_method(const Call& call) {
  const auto [iterable] = call.bind("iterable");
  const Value parts = iterate(iterable, call.budget);
  MarkedText out;
  for (const Value& part : parts.items()) {
    if (&part != parts.items().data()) out.append(call.self.text());
    out.append(part.text());
  }
  return Value::string(std::move(out));
}

Value get_method(const Call& call) {
  const auto [key, fallback] = call.bind("key", "default");
  if (const Value* found = find_entry(call.self.entries(), key, call.budget)) return *found;
  return call.arguments.positional.size() == 2 ? fallback : Value::none();
}

Value values_method(const Call& call) {
  Items values;
  for (const auto& [key, value] : call.alone().entries()) values.push_back(value);
  return Value::list(std::move(values));
}

constexpr Builtin kStringMethods[] = {
    {"capitalize", case_method<Case::kCapitalized>},
    {"count", count_method},
    {"endswith", has_affix<Ends::kRight>},
    {"find", find_method},
    {"join", join_method},
    {"lower", case_method<Case::kLower>},
    {"lstrip", strip_method<Ends::kLeft>},
    {"removeprefix", remove_affix<Ends::kLeft>},
    {"removesuffix", remove_affix<Ends::kRight>},
    {"replace", replace_method},
    {"rsplit", rsplit_method},
    {"rstrip", strip_method<Ends::kRight>},
    {"split", split_method},
    {"splitlines", [](const Call& call) { return Value::list(split_lines(call.alone().text())); }},
    {"startswith", has_affix<Ends::kLeft>},
    {"strip", strip_method<Ends::kBoth>},
    {"upper", case_method<Case::kUpper>},
};

// None of these methods changes its mapping, since transformers renders in a sandbox that forbids it.
constexpr Builtin kDictMethods[] = {
    {"get", get_method},
    {"items", [](const Call& call) { return list_entries(call.alone()); }},
    {"keys", [](const Call& call) { return iterate(call.alone(), call.budget); }},
    {"values", values_method},
};

}  // namespace

std::optional<Value> bind_method(const Value& self, std::string_view name) {
  const Builtin* method = nullptr;
  if (self.is(Type::kString)) method = find_builtin(kStringMethods, name);
  if (self.is(Type::kDict)) method = find_builtin(kDictMethods, name);
  if (method == nullptr) return std::nullopt;
  return method->bound_to(self);
}

}  // namespace qwick::jinja
