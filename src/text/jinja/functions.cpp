#include <array>
#include <ctime>
#include <string>

#include "base/os/process.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace qwick::jinja {
namespace {

Value range(const Call& call) {
  constexpr size_t kMaxRange = 100'000;  // as in Jinja's sandbox
  const auto [first, second, third] = call.bind("start", "stop", "step");
  const bool has_start = call.arguments.positional.size() > 1;
  const std::int64_t stop = (has_start ? second : first).as_integer();
  const std::int64_t step = third.is_defined() ? third.as_integer() : 1;
  if (step == 0) fail_render("a range's step may not be zero");
  Items items;
  for (std::int64_t i = has_start ? first.as_integer() : 0; step > 0 ? i < stop : i > stop;) {
    if (items.size() == kMaxRange) fail_render("a range has more than {} items", kMaxRange);
    items.push_back(Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::list(std::move(items));
}

Value raise_exception(const Call& call) {
  const auto [message] = call.bind("message");
  fail_render("{}", to_string(message).view());
}

Value strftime_now(const Call& call) {
  const auto [format] = call.bind("format");
  const std::tm local = local_time();
  std::array<char, 1024> text{};
  const size_t size = std::strftime(text.data(), text.size(), std::string(format.view()).c_str(), &local);
  return Value::string({text.data(), size}, format.text().origin(0, format.text().size()));
}

constexpr Builtin kFunctions[] = {
    {"dict", [](const Call& call) { return Value::dict(collect_entries(call.arguments, call.budget)); }},
    {"raise_exception", raise_exception},
    {"range", range},
    {"strftime_now", strftime_now},
};

}  // namespace

std::optional<Value> find_function(std::string_view name) {
  const Builtin* function = find_builtin(kFunctions, name);
  if (function == nullptr) return std::nullopt;
  return function->bound_to({});
}

Entries collect_entries(const Arguments& arguments, Budget& budget) {
  if (arguments.positional.size() > 1) fail_render("expected at most one mapping before the named arguments");
  Entries entries = arguments.positional.empty() ? Entries() : arguments.positional[0].entries();
  for (const auto& [name, value] : arguments.named) set_entry(entries, Value::string(name), value, budget);
  return entries;
}

}  // namespace qwick::jinja
