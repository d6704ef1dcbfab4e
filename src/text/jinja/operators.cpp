#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <list>

#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace qwick::jinja {
namespace {

using Type = Value::Type;

[[noreturn]] void fail_overflow() { fail_render("an integer does not fit in 64 bits"); }

std::int64_t multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_overflow();
  return product;
}

std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (exponent == 0) return 1;
  const std::int64_t root = integer_power(base, exponent / 2);
  return multiply(multiply(root, root), exponent % 2 == 0 ? 1 : base);
}

std::int64_t integer_arithmetic(Operator op, std::int64_t a, std::int64_t b) {
  if (op == Operator::kMultiply) return multiply(a, b);
  if (op == Operator::kPower) return integer_power(a, b);
  if (op == Operator::kAdd || op == Operator::kSubtract) {
    std::int64_t sum = 0;
    if (op == Operator::kAdd ? __builtin_add_overflow(a, b, &sum) : __builtin_sub_overflow(a, b, &sum)) fail_overflow();
    return sum;
  }
  if (b == -1) return op == Operator::kModulo ? 0 : multiply(a, -1);  // the one division that can overflow
  const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
  return op == Operator::kModulo ? a % b + (rounds_down ? b : 0) : a / b - (rounds_down ? 1 : 0);
}

double real_arithmetic(Operator op, double a, double b) {
  if (op == Operator::kAdd) return a + b;
  if (op == Operator::kSubtract) return a - b;
  if (op == Operator::kMultiply) return a * b;
  if (op == Operator::kDivide) return a / b;
  if (op == Operator::kPower) return std::pow(a, b);
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return op == Operator::kModulo ? std::copysign(remainder, b) : std::round((a - remainder) / b);
}

Value arithmetic(Operator op, const Value& left, const Value& right) {
  const double a = left.as_real();
  const double b = right.as_real();
  const bool divides = op == Operator::kDivide || op == Operator::kFloorDivide || op == Operator::kModulo;
  if (divides && b == 0) fail_render("division by zero");
  const bool gives_fraction = op == Operator::kDivide || (op == Operator::kPower && b < 0);
  if (left.is_integral() && right.is_integral() && !gives_fraction) {
    return Value::integer(integer_arithmetic(op, left.as_integer(), right.as_integer()));
  }
  return Value::real(real_arithmetic(op, a, b));
}

bool is_sequence(const Value& value) { return value.is(Type::kString) || value.has_items(); }

Value concatenate(const Value& left, const Value& right) {
  if (left.type() != right.type()) fail_render("cannot add {} to {}", right.describe(), left.describe());
  if (left.is(Type::kString)) {
    MarkedText text = left.text();
    text.append(right.text());
    return Value::string(std::move(text));
  }
  Items items = left.items();
  items.insert(items.end(), right.items().begin(), right.items().end());
  return left.is(Type::kList) ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

Value repeat(const Value& sequence, std::int64_t count) {
  if (!sequence.truthy()) return sequence;
  if (sequence.is(Type::kString)) {
    MarkedText text;
    for (; count > 0; --count) text.append(sequence.text());
    return Value::string(std::move(text));
  }
  Items items;
  for (; count > 0; --count) {
    Value::check_item_count(items.size() + sequence.items().size());
    items.insert(items.end(), sequence.items().begin(), sequence.items().end());
  }
  return sequence.is(Type::kList) ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

bool contains(const Value& container, const Value& item, Budget& budget) {
  if (!container.is_defined()) return false;
  if (container.is(Type::kDict)) return find_entry(container.entries(), item, budget) != nullptr;
  budget.spend(container.weight());
  if (container.is(Type::kString)) return find(container.view(), item.view()) != std::string_view::npos;
  const Items& items = container.items();
  return std::any_of(items.begin(), items.end(), [&](const Value& other) { return equal(item, other); });
}

bool compare(Operator op, const Value& a, const Value& b) {
  if (op == Operator::kEqual || op == Operator::kNotEqual) return equal(a, b) == (op == Operator::kEqual);
  const bool or_equal = op == Operator::kLessOrEqual || op == Operator::kGreaterOrEqual;
  const bool ascending = op == Operator::kLess || op == Operator::kLessOrEqual;
  return less(ascending ? a : b, ascending ? b : a) || (or_equal && equal(a, b));
}

// Sorting by the keys' text keeps this from being quadratic.
bool equal_entries(const Entries& left, const Entries& right) {
  const auto sorted = [](const Entries& entries) {
    std::vector<std::pair<std::string, const Entries::value_type*>> order;
    for (const auto& entry : entries) order.emplace_back(to_string(Value::list({entry.first})).view(), &entry);
    std::sort(order.begin(), order.end());
    return order;
  };
  if (left.size() != right.size()) return false;
  const auto a = sorted(left);
  const auto b = sorted(right);
  return std::equal(a.begin(), a.end(), b.begin(), [](const auto& x, const auto& y) {
    return x.first == y.first && equal(x.second->second, y.second->second);
  });
}

size_t index_of_entry(const Entries& entries, const Value& key, Budget& budget) {
  size_t index = 0;
  for (; index < entries.size(); ++index) {
    budget.spend(std::min(key.weight(), entries[index].first.weight()) - Value::kItemWeight + 1);
    if (equal(entries[index].first, key)) break;
  }
  return index;
}

}  // namespace

Value apply_operator(Operator op, const Value& left, const Value& right, Budget& budget) {
  if (op == Operator::kIn || op == Operator::kNotIn) {
    return Value::boolean(contains(right, left, budget) == (op == Operator::kIn));
  }
  if (op >= Operator::kEqual) {
    budget.spend(std::min(left.weight(), right.weight()) - Value::kItemWeight);
    return Value::boolean(compare(op, left, right));
  }
  if (op == Operator::kConcatenate) return budget.spend_on(concatenate(to_string(left), to_string(right)));
  if (op == Operator::kAdd && is_sequence(left)) return budget.spend_on(concatenate(left, right));
  if (op == Operator::kMultiply && is_sequence(left)) return budget.spend_on(repeat(left, right.as_integer()));
  if (op == Operator::kMultiply && is_sequence(right)) return budget.spend_on(repeat(right, left.as_integer()));
  return arithmetic(op, left, right);
}

Value negate(const Value& value) { return arithmetic(Operator::kMultiply, value, Value::integer(-1)); }

bool equal(const Value& left, const Value& right) {
  if (left.is_integral() && right.is_integral()) return left.as_integer() == right.as_integer();
  if (left.is_number() && right.is_number()) return left.as_real() == right.as_real();
  if (left.type() != right.type()) return false;
  if (left.is(Type::kString)) return left.view() == right.view();
  if (left.is(Type::kDict)) return equal_entries(left.entries(), right.entries());
  if (left.is(Type::kObject)) return &left.as_object() == &right.as_object();
  if (!left.has_items()) return true;
  return std::equal(left.items().begin(), left.items().end(), right.items().begin(), right.items().end(), equal);
}

bool less(const Value& left, const Value& right) {
  if (left.is_integral() && right.is_integral()) return left.as_integer() < right.as_integer();
  if (left.is_number() && right.is_number()) return left.as_real() < right.as_real();
  if (left.type() != right.type() || !is_sequence(left)) {
    fail_render("cannot order {} and {}", left.describe(), right.describe());
  }
  if (left.is(Type::kString)) return left.view() < right.view();
  const auto [a, b] =
      std::mismatch(left.items().begin(), left.items().end(), right.items().begin(), right.items().end(), equal);
  return b != right.items().end() && (a == left.items().end() || less(*a, *b));
}

Entries sort_by_key(const Entries& entries, bool descending) {
  // A list's merge sort stays in bounds even when NaN makes the order inconsistent.
  std::list<Entries::value_type> list(entries.begin(), entries.end());
  list.sort([&](const auto& a, const auto& b) { return descending ? less(b.first, a.first) : less(a.first, b.first); });
  return {list.begin(), list.end()};
}

const Value* find_entry(const Entries& entries, const Value& key, Budget& budget) {
  const size_t index = index_of_entry(entries, key, budget);
  return index < entries.size() ? &entries[index].second : nullptr;
}

void set_entry(Entries& entries, Value key, Value value, Budget& budget) {
  const size_t index = index_of_entry(entries, key, budget);
  if (index < entries.size()) {
    entries[index].second = std::move(value);
  } else {
    entries.emplace_back(std::move(key), std::move(value));
  }
}

}  // namespace qwick::jinja
