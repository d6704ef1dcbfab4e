#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace qwick::jinja {
namespace {

using Type = Value::Type;

template <Type... kTypes>
Value has_type(const Call& call) {
  return Value::boolean((call.alone().is(kTypes) || ...));
}

// Jinja asks Python whether the value can be looped over or indexed, which mappings and undefined values can.
constexpr auto is_container = has_type<Type::kUndefined, Type::kString, Type::kList, Type::kTuple, Type::kDict>;

template <bool kWanted>
Value is_boolean(const Call& call) {
  return Value::boolean(call.alone().is(Type::kBoolean) && call.self.truthy() == kWanted);
}

template <Operator kOperator>
Value compares(const Call& call) {
  const auto [other] = call.bind("other");
  return apply_operator(kOperator, call.self, other, call.budget);
}

Value leaves_remainder(const Call& call, const Value& divisor, int remainder) {
  const Value actual = apply_operator(Operator::kModulo, call.self, divisor, call.budget);
  return Value::boolean(equal(actual, Value::integer(remainder)));
}

Value is_same(const Call& call) {
  const auto [other] = call.bind("other");
  return Value::boolean(call.self.type() == other.type() && compares<Operator::kEqual>(call).truthy());
}

Value is_callable(const Call& call) {
  return Value::boolean(call.alone().is(Type::kObject) && call.self.as_object().is_callable());
}

constexpr Builtin kTests[] = {
    {"defined", [](const Call& call) { return Value::boolean(call.alone().is_defined()); }},
    {"undefined", has_type<Type::kUndefined>},
    {"none", has_type<Type::kNone>},
    {"boolean", has_type<Type::kBoolean>},
    {"true", is_boolean<true>},
    {"false", is_boolean<false>},
    {"integer", has_type<Type::kInteger>},
    {"float", has_type<Type::kFloat>},
    {"number", has_type<Type::kBoolean, Type::kInteger, Type::kFloat>},
    {"string", has_type<Type::kString>},
    {"mapping", has_type<Type::kDict>},
    {"iterable", is_container},
    {"sequence", is_container},
    {"callable", is_callable},
    {"even", [](const Call& call) { return leaves_remainder(call, Value::integer(2), 0); }},
    {"odd", [](const Call& call) { return leaves_remainder(call, Value::integer(2), 1); }},
    {"divisibleby", [](const Call& call) { return leaves_remainder(call, call.bind("num")[0], 0); }},
    {"sameas", is_same},
    {"in", compares<Operator::kIn>},
    {"==", compares<Operator::kEqual>},
    {"eq", compares<Operator::kEqual>},
    {"equalto", compares<Operator::kEqual>},
    {"!=", compares<Operator::kNotEqual>},
    {"ne", compares<Operator::kNotEqual>},
    {"<", compares<Operator::kLess>},
    {"lt", compares<Operator::kLess>},
    {"lessthan", compares<Operator::kLess>},
    {"<=", compares<Operator::kLessOrEqual>},
    {"le", compares<Operator::kLessOrEqual>},
    {">", compares<Operator::kGreater>},
    {"gt", compares<Operator::kGreater>},
    {"greaterthan", compares<Operator::kGreater>},
    {">=", compares<Operator::kGreaterOrEqual>},
    {"ge", compares<Operator::kGreaterOrEqual>},
};

}  // namespace

bool apply_test(std::string_view name, const Call& call) {
  const Builtin* test = find_builtin(kTests, name);
  if (test == nullptr) fail(ErrorKind::kUnsupported, "the test '{}' is not supported", name);
  call.budget.step();
  return test->function(call).truthy();  // Tests that walk a value charge the budget through their operator.
}

}  // namespace qwick::jinja
