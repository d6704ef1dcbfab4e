#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "text/marked_text.h"

namespace qwick::jinja {

class Budget;
class Object;
class Value;
struct Arguments;

using Items = std::vector<Value>;
using Entries = std::vector<std::pair<Value, Value>>;  // in order of insertion, with distinct keys

// An immutable Python value, cheap to copy. Nesting and size are bounded when one is made, so whatever walks it may
// recurse.
class Value {
 public:
  enum class Type : std::uint8_t {
    kUndefined,
    kNone,
    kBoolean,
    kInteger,
    kFloat,
    kString,
    kList,
    kTuple,
    kDict,
    kObject
  };

  static constexpr int kMaxDepth = 100;
  static constexpr size_t kMaxWeight = 64 << 20;
  static constexpr size_t kItemWeight = 64;

  Value() = default;
  static Value undefined(std::string_view name);
  static Value none();
  static Value boolean(bool value);
  static Value integer(std::int64_t value);
  static Value real(double value);
  static Value string(MarkedText text);
  static Value string(std::string_view text, Origin origin = Origin::kTemplate);
  static Value list(Items items);
  static Value tuple(Items items);
  static Value dict(Entries entries);
  static Value object(std::shared_ptr<const Object> object) { return {Type::kObject, std::move(object)}; }
  // This overload is for an object that keeps `held` alive, and so counts as its container for the limits on size and
  // depth.
  static Value object(std::shared_ptr<const Object> object, const Value& held);

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  bool is_defined() const { return !is(Type::kUndefined); }
  bool is_given() const { return is_defined() && !is(Type::kNone); }
  bool is_integral() const { return is(Type::kBoolean) || is(Type::kInteger); }
  bool is_number() const { return is_integral() || is(Type::kFloat); }
  bool has_items() const { return is(Type::kList) || is(Type::kTuple); }
  bool truthy() const;
  // Returns roughly the bytes of a deep copy, which is also the cost of walking the value.
  size_t weight() const { return weight_; }

  // Each fails on a value of another type.
  std::int64_t as_integer() const;
  double as_real() const;
  const MarkedText& text() const;
  std::string_view view() const { return text().view(); }
  const Items& items() const;
  const Entries& entries() const;
  const Object& as_object() const;

  // Describes the value for an error message, as "a string" or "the undefined 'name'".
  std::string describe() const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  // Fails before a list grows too long to be a value.
  static void check_item_count(size_t count);

 private:
  Value(Type type, std::shared_ptr<const void> shared) : type_(type), shared_(std::move(shared)) {}
  void account_for(const Value& part);
  template <class T>
  const T& shared() const {
    return *static_cast<const T*>(shared_.get());
  }

  Type type_ = Type::kUndefined;
  std::uint8_t depth_ = 0;
  std::uint32_t weight_ = kItemWeight;
  std::int64_t bits_ = 0;  // of a number
  std::shared_ptr<const void> shared_;
};

// A value that is not data: a namespace, a loop, a macro, a function or a bound method.
class Object {
 public:
  virtual ~Object() = default;
  virtual Value attribute(std::string_view name) const { return Value::undefined(name); }
  virtual bool is_callable() const { return false; }
  virtual Value call(const Arguments& arguments, Budget& budget) const;
};

// A failure while rendering. Template::render adds the line.
template <class... Args>
[[noreturn]] void fail_render(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::kInvalidArgument, format, std::forward<Args>(args)...);
}

}  // namespace qwick::jinja
