#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <bit>

namespace qwick::jinja {

Value Value::undefined(std::string_view name) {
  constexpr size_t kMaxNameBytes = 64;
  return {Type::kUndefined, std::make_shared<std::string>(name.substr(0, kMaxNameBytes))};
}

Value Value::none() { return {Type::kNone, nullptr}; }

Value Value::boolean(bool value) {
  Value result = integer(value ? 1 : 0);
  result.type_ = Type::kBoolean;
  return result;
}

Value Value::integer(std::int64_t value) {
  Value result(Type::kInteger, nullptr);
  result.bits_ = value;
  return result;
}

Value Value::real(double value) {
  Value result(Type::kFloat, nullptr);
  result.bits_ = std::bit_cast<std::int64_t>(value);
  return result;
}

Value Value::string(MarkedText text) {
  Value result(Type::kString, std::make_shared<MarkedText>(std::move(text)));
  result.weight_ += result.text().size();
  return result;
}

Value Value::string(std::string_view text, Origin origin) { return string(MarkedText(text, origin)); }

Value Value::list(Items items) {
  Value result(Type::kList, std::make_shared<Items>(std::move(items)));
  for (const Value& item : result.items()) result.account_for(item);
  return result;
}

Value Value::tuple(Items items) {
  Value result = list(std::move(items));
  result.type_ = Type::kTuple;
  return result;
}

Value Value::dict(Entries entries) {
  Value result(Type::kDict, std::make_shared<Entries>(std::move(entries)));
  for (const auto& [key, value] : result.entries()) {
    result.account_for(key);
    result.account_for(value);
  }
  return result;
}

Value Value::object(std::shared_ptr<const Object> object, const Value& held) {
  Value result(Type::kObject, std::move(object));
  result.account_for(held);
  return result;
}

void Value::account_for(const Value& part) {
  if (part.depth_ >= kMaxDepth) fail_render("a value nests deeper than {} levels", kMaxDepth);
  if (part.weight_ > kMaxWeight - weight_) fail_render("a value is larger than {} MiB", kMaxWeight >> 20);
  depth_ = std::max<int>(depth_, part.depth_ + 1);
  weight_ += part.weight_;
}

void Value::check_item_count(size_t count) {
  if (count > kMaxWeight / kItemWeight) fail_render("a list has more than {} items", kMaxWeight / kItemWeight);
}

bool Value::truthy() const {
  if (is_number()) return as_real() != 0;
  if (has_items()) return !items().empty();
  if (is(Type::kString)) return !text().empty();
  if (is(Type::kDict)) return !entries().empty();
  return is(Type::kObject);
}

std::int64_t Value::as_integer() const {
  if (!is_integral()) fail_expecting("an integer");
  return bits_;
}

double Value::as_real() const {
  if (!is_number()) fail_expecting("a number");
  return is(Type::kFloat) ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
}

const MarkedText& Value::text() const {
  if (!is(Type::kString)) fail_expecting("a string");
  return shared<MarkedText>();
}

const Items& Value::items() const {
  if (!has_items()) fail_expecting("a list");
  return shared<Items>();
}

const Entries& Value::entries() const {
  if (!is(Type::kDict)) fail_expecting("a mapping");
  return shared<Entries>();
}

const Object& Value::as_object() const {
  if (!is(Type::kObject)) fail_expecting("a function or a namespace");
  return shared<Object>();
}

std::string Value::describe() const {
  constexpr std::array kNames = {"an undefined value", "none",   "a boolean", "an integer", "a float",
                                 "a string",           "a list", "a tuple",   "a mapping",  "an object"};
  if (!is_defined() && shared_) return fmt::format("the undefined '{}'", shared<std::string>());
  return kNames[static_cast<size_t>(type_)];
}

void Value::fail_expecting(std::string_view expected) const {
  fail_render("expected {}, got {}", expected, describe());
}

Value Object::call(const Arguments& /*arguments*/, Budget& /*budget*/) const { fail_render("this cannot be called"); }

}  // namespace qwick::jinja
