#include "text/jinja/arguments.h"

#include <algorithm>

namespace qwick::jinja {
namespace {

class BoundBuiltin final : public Object {
 public:
  BoundBuiltin(const Builtin& builtin, Value self) : builtin_(builtin), self_(std::move(self)) {}

  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments, Budget& budget) const override {
    return builtin_.run({self_, arguments, budget});
  }

 private:
  Builtin builtin_;
  Value self_;
};

}  // namespace

size_t Arguments::weight() const {
  size_t total = 0;
  for (const Value& value : positional) total += value.weight();
  for (const auto& [name, value] : named) total += value.weight();
  return total;
}

void Arguments::bind(std::span<const std::string_view> parameters, std::span<Value> out) const {
  if (positional.size() > parameters.size()) {
    fail_render("expected at most {} arguments, got {}", parameters.size(), positional.size());
  }
  std::copy(positional.begin(), positional.end(), out.begin());
  for (const auto& [name, value] : named) {
    const auto parameter = std::find(parameters.begin() + std::ssize(positional), parameters.end(), name);
    if (parameter == parameters.end()) fail_render("the argument '{}' is unknown or given twice", name);
    out[parameter - parameters.begin()] = value;
  }
}

Value Builtin::run(const Call& call) const {
  call.budget.spend(call.self.weight() + call.arguments.weight());
  return call.budget.spend_on(function(call));
}

Value Builtin::bound_to(const Value& self) const {
  return Value::object(std::make_shared<BoundBuiltin>(*this, self), self);
}

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::find_if(table.begin(), table.end(), [&](const Builtin& entry) { return entry.name == name; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace qwick::jinja
