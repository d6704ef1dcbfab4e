#include <charconv>
#include <cmath>
#include <optional>
#include <set>
#include <string>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace qwick::jinja {
namespace {

using Type = Value::Type;

// Strings

template <Case kCase>
Value case_filter(const Call& call) {
  return Value::string(change_case(to_string(call.alone()).text(), kCase));
}

Value trim(const Call& call) {
  const auto [letters] = call.bind("chars");
  return Value::string(strip(to_string(call.self).text(), letters, Ends::kBoth));
}

Value replace_filter(const Call& call) {
  const auto [old, replacement, count] = call.bind("old", "new", "count");
  return Value::string(replace(to_string(call.self).text(), to_string(old).view(), to_string(replacement).text(),
                               count.is_given() ? count.as_integer() : -1));
}

MarkedText indentation(const Value& width, Budget& budget) {
  if (width.is(Type::kString)) return width.text();
  return apply_operator(Operator::kMultiply, Value::string(" "), width, budget).text();
}

Value indent(const Call& call) {
  const auto [width, first, blank] = call.bind("width", "first", "blank");
  const MarkedText margin = indentation(width.is_defined() ? width : Value::integer(4), call.budget);
  MarkedText text = call.self.text();
  text.append("\n");  // so that a final empty line counts
  const Items lines = split_lines(text);
  MarkedText out;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) out.append("\n");
    if (is_first ? first.truthy() : line.truthy() || blank.truthy()) out.append(margin);
    out.append(line.text());
  }
  return Value::string(std::move(out));
}

// transformers' own filter, which unlike Jinja's keeps the order of keys and leaves HTML and Unicode alone.
Value tojson(const Call& call) {
  const auto [ensure_ascii, width, separators, sort_keys] =
      call.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ensure_ascii = ensure_ascii.truthy(), .sort_keys = sort_keys.truthy()};
  if (width.is_given()) {
    style.indent = indentation(width, call.budget);
    style.item_separator = MarkedText(",");
  }
  if (separators.is_given()) {
    if (separators.items().size() != 2) fail_render("tojson takes two separators");
    style.item_separator = separators.items()[0].text();
    style.key_separator = separators.items()[1].text();
  }
  return Value::string(to_json(call.self, style));
}

// Numbers

template <class Number>
std::optional<Number> parse_number(const Value& value) {
  if (!value.is(Type::kString)) return std::nullopt;
  std::string_view text = strip_spaces(value.view(), Ends::kBoth);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<double> to_real(const Value& value) {
  if (!value.is_defined()) value.fail_expecting("a number");
  return value.is_number() ? value.as_real() : parse_number<double>(value);
}

Value float_filter(const Call& call) {
  const auto [fallback] = call.bind("default");
  if (const std::optional<double> real = to_real(call.self)) return Value::real(*real);
  return fallback.is_defined() ? fallback : Value::real(0);
}

Value int_filter(const Call& call) {
  const auto [fallback] = call.bind("default");
  if (call.self.is_integral()) return Value::integer(call.self.as_integer());
  if (const auto integer = parse_number<std::int64_t>(call.self)) return Value::integer(*integer);
  const std::optional<double> real = to_real(call.self);
  if (real && std::abs(*real) < 0x1p63) return Value::integer(static_cast<std::int64_t>(*real));
  return fallback.is_defined() ? fallback : Value::integer(0);
}

// Sequences

// Follows a path such as "function.name" or "content.0", if one is given.
Value follow(Value value, const Value& path, Budget& budget) {
  if (!path.is_given()) return value;
  if (!path.is(Type::kString)) return get_item(value, path, budget);
  budget.spend(path.weight());
  for (const Value& part : split(path.text(), Value::string("."), -1)) {
    const std::optional<std::int64_t> index = parse_number<std::int64_t>(part);
    value = get_item(value, index ? Value::integer(*index) : part, budget);
  }
  return value;
}

Value join(const Call& call) {
  const auto [given, path] = call.bind("d", "attribute");
  const Value separator = to_string(given);
  const Value all = iterate(call.self, call.budget);
  MarkedText out;
  for (const Value& item : all.items()) {
    if (&item != all.items().data()) out.append(separator.text());
    print(follow(item, path, call.budget), out);
  }
  return Value::string(std::move(out));
}

// Like Jinja's, the filters that map and select take anything false for an empty list.
Value items_or_nothing(const Call& call) {
  return call.self.truthy() ? iterate(call.self, call.budget) : Value::list({});
}

// The arguments that are left for the filter or test which `name_index` names.
Arguments arguments_after(const Arguments& arguments, size_t name_index) {
  return {Items(arguments.positional.begin() + static_cast<std::ptrdiff_t>(name_index) + 1, arguments.positional.end()),
          arguments.named};
}

Value map(const Call& call) {
  const Items& positional = call.arguments.positional;
  const Value all = items_or_nothing(call);
  Items out;
  if (positional.empty()) {
    const auto [path, fallback] = call.bind("attribute", "default");
    for (const Value& item : all.items()) {
      const Value found = follow(item, path, call.budget);
      out.push_back(found.is_defined() || !fallback.is_given() ? found : fallback);
    }
  } else {
    const Budget::Level level(call.budget);  // the filter may be this one
    const Arguments rest = arguments_after(call.arguments, 0);
    for (const Value& item : all.items()) out.push_back(apply_filter(positional[0].view(), {item, rest, call.budget}));
  }
  return Value::list(std::move(out));
}

enum class Keep { kPassing, kFailing };
enum class Subject { kItem, kAttribute };

template <Keep kKeep, Subject kSubject>
Value select(const Call& call) {
  const Items& positional = call.arguments.positional;
  const size_t name_index = kSubject == Subject::kAttribute ? 1 : 0;
  if (positional.size() < name_index) fail_render("expected the name of an attribute");
  const Value path = kSubject == Subject::kAttribute ? positional[0] : Value();
  const bool has_test = positional.size() > name_index;
  const Arguments rest = has_test ? arguments_after(call.arguments, name_index) : Arguments();
  const Value all = items_or_nothing(call);
  Items out;
  for (const Value& item : all.items()) {
    const Value subject = follow(item, path, call.budget);
    const bool passes =
        has_test ? apply_test(positional[name_index].view(), {subject, rest, call.budget}) : subject.truthy();
    if (passes == (kKeep == Keep::kPassing)) out.push_back(item);
  }
  return Value::list(std::move(out));
}

// Returns the items as (key, item) pairs, where the key is what the item is compared by.
Entries with_keys(const Value& iterable, const Value& path, const Value& case_sensitive, Budget& budget) {
  const Value all = iterate(iterable, budget);
  Entries keyed;
  for (const Value& item : all.items()) {
    Value key = follow(item, path, budget);
    if (key.is(Type::kString) && !case_sensitive.truthy()) key = Value::string(change_case(key.text(), Case::kLower));
    keyed.emplace_back(std::move(key), item);
  }
  return keyed;
}

Value sorted_items(const Entries& keyed, bool descending) {
  Items out;
  for (auto& [key, item] : sort_by_key(keyed, descending)) out.push_back(std::move(item));
  return Value::list(std::move(out));
}

Value sort(const Call& call) {
  const auto [reverse, case_sensitive, path] = call.bind("reverse", "case_sensitive", "attribute");
  return sorted_items(with_keys(call.self, path, case_sensitive, call.budget), reverse.truthy());
}

Value dictsort(const Call& call) {
  const auto [case_sensitive, by, reverse] = call.bind("case_sensitive", "by", "reverse");
  const Value position = Value::integer(by.is_defined() && by.view() == "value" ? 1 : 0);
  return sorted_items(with_keys(list_entries(call.self), position, case_sensitive, call.budget), reverse.truthy());
}

template <bool kLargest>
Value extreme(const Call& call) {
  const auto [case_sensitive, path] = call.bind("case_sensitive", "attribute");
  const Value sorted = sorted_items(with_keys(call.self, path, case_sensitive, call.budget), kLargest);
  return sorted.truthy() ? sorted.items().front() : Value();
}

Value unique(const Call& call) {
  const auto [case_sensitive, path] = call.bind("case_sensitive", "attribute");
  std::set<std::string> seen;
  Items out;
  for (const auto& [key, item] : with_keys(call.self, path, case_sensitive, call.budget)) {
    if (seen.emplace(to_string(Value::list({key})).view()).second) out.push_back(item);
  }
  return Value::list(std::move(out));
}

Value sum(const Call& call) {
  const auto [path, start] = call.bind("attribute", "start");
  const Value all = iterate(call.self, call.budget);
  Value total = start.is_defined() ? start : Value::integer(0);
  for (const Value& item : all.items()) {
    total = apply_operator(Operator::kAdd, total, follow(item, path, call.budget), call.budget);
  }
  return total;
}

Value reverse(const Call& call) {
  const Value sequence = call.alone().is(Type::kString) ? call.self : iterate(call.self, call.budget);
  return get_slice(sequence, {Value::none(), Value::none(), Value::integer(-1)}, call.budget);
}

template <int kIndex>
Value item_at(const Call& call) {
  const Value sequence = call.alone().is(Type::kString) ? call.self : iterate(call.self, call.budget);
  return get_item(sequence, Value::integer(kIndex), call.budget);
}

Value length_filter(const Call& call) { return Value::integer(length(call.alone(), call.budget)); }

Value default_filter(const Call& call) {
  const auto [fallback, if_false] = call.bind("default_value", "boolean");
  if (call.self.is_defined() && (call.self.truthy() || !if_false.truthy())) return call.self;
  return fallback.is_defined() ? fallback : Value::string("");
}

Value string_filter(const Call& call) { return to_string(call.alone()); }

// These filters are charged for what they touch and not for their whole input. Templates take `messages | length` in
// every turn of a loop over the messages.
constexpr Builtin kShallowFilters[] = {
    {"count", length_filter}, {"d", default_filter}, {"default", default_filter},
    {"first", item_at<0>},    {"last", item_at<-1>}, {"length", length_filter},
};

constexpr Builtin kFilters[] = {
    {"abs", [](const Call& call) { return std::signbit(call.alone().as_real()) ? negate(call.self) : call.self; }},
    {"capitalize", case_filter<Case::kCapitalized>},
    {"dictsort", dictsort},
    {"float", float_filter},
    {"indent", indent},
    {"int", int_filter},
    {"items", [](const Call& call) { return call.alone().is_defined() ? list_entries(call.self) : Value::list({}); }},
    {"join", join},
    {"list", [](const Call& call) { return Value::list(iterate(call.alone(), call.budget).items()); }},
    {"lower", case_filter<Case::kLower>},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<Keep::kFailing, Subject::kItem>},
    {"rejectattr", select<Keep::kFailing, Subject::kAttribute>},
    {"replace", replace_filter},
    {"reverse", reverse},
    {"safe", string_filter},  // nothing is ever escaped for HTML
    {"select", select<Keep::kPassing, Subject::kItem>},
    {"selectattr", select<Keep::kPassing, Subject::kAttribute>},
    {"sort", sort},
    {"string", string_filter},
    {"sum", sum},
    {"tojson", tojson},
    {"trim", trim},
    {"unique", unique},
    {"upper", case_filter<Case::kUpper>},
};

}  // namespace

Value apply_filter(std::string_view name, const Call& call) {
  call.budget.step();
  if (const Builtin* filter = find_builtin(kShallowFilters, name)) return filter->function(call);
  if (const Builtin* filter = find_builtin(kFilters, name)) return filter->run(call);
  fail(ErrorKind::kUnsupported, "the filter '{}' is not supported", name);
}

}  // namespace qwick::jinja
