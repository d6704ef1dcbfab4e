#include "text/jinja/evaluator.h"

#include <deque>
#include <memory>
#include <utility>

#include "text/jinja/access.h"
#include "text/jinja/arguments.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"

namespace qwick::jinja {
namespace {

// Each turn of a loop, each macro call and each captured block has its own scope. An `if` does not.
struct Scope {
  const Scope* outer = nullptr;
  Variables variables;
};

// A namespace is the only mutable value. Its members belong to the evaluator, so a namespace that holds itself leaks
// nothing.
class Namespace final : public Object {
 public:
  explicit Namespace(Variables& members) : members_(members) {}

  Value attribute(std::string_view name) const override {
    const auto member = members_.find(name);
    return member == members_.end() ? Value::undefined(name) : member->second;
  }
  void set(const std::string& name, Value value) const { members_[name] = std::move(value); }

 private:
  Variables& members_;
};

class Loop final : public Object {
 public:
  Loop(Value all, std::int64_t index) : all_(std::move(all)), index_(index) {}

  Value attribute(std::string_view name) const override {
    const std::int64_t size = std::ssize(all_.items());
    if (name == "index0") return Value::integer(index_);
    if (name == "index") return Value::integer(index_ + 1);
    if (name == "revindex0") return Value::integer(size - index_ - 1);
    if (name == "revindex") return Value::integer(size - index_);
    if (name == "length") return Value::integer(size);
    if (name == "first") return Value::boolean(index_ == 0);
    if (name == "last") return Value::boolean(index_ + 1 == size);
    if (name == "previtem" && index_ > 0) return all_.items()[index_ - 1];
    if (name == "nextitem" && index_ + 1 < size) return all_.items()[index_ + 1];
    return Value::undefined(name);
  }

 private:
  Value all_;
  std::int64_t index_;
};

template <class Body>
Value make_function(Body body) {
  struct Function final : Object {
    explicit Function(Body given) : run(std::move(given)) {}
    bool is_callable() const override { return true; }
    Value call(const Arguments& arguments, Budget& /*budget*/) const override { return run(arguments); }
    Body run;
  };
  return Value::object(std::make_shared<Function>(std::move(body)));
}

class Evaluator {
 public:
  Evaluator(const Variables& variables, const Limits& limits) : budget_(limits), top_{nullptr, variables} {
    top_.variables.emplace("namespace",
                           make_function([this](const Arguments& given) { return make_namespace(given); }));
  }

  MarkedText render(const Block& statements) {
    try {
      MarkedText out;
      run(statements, top_, out);
      return out;
    } catch (const Error& error) {
      fail(error.kind(), "the chat template stopped at line {}: {}", line_, error.what());
    }
  }

 private:
  Jump run(const Block& statements, Scope& scope, MarkedText& out) {
    const Budget::Level level(budget_);
    for (const Statement& statement : statements) {
      budget_.step();
      line_ = statement.line;
      const Jump jump = std::visit([&](const auto& node) { return this->run(node, scope, out); }, statement.node);
      if (jump != Jump::kNone) return jump;
    }
    return Jump::kNone;
  }

  static Jump run(Jump jump, Scope& /*scope*/, MarkedText& /*out*/) { return jump; }

  Jump run(const Output& node, Scope& scope, MarkedText& out) {
    write(evaluate(node.expression, scope), out);
    return Jump::kNone;
  }

  Jump run(const If& node, Scope& scope, MarkedText& out) {
    for (const If::Branch& branch : node.branches) {
      line_ = branch.line;
      if (evaluate(branch.condition, scope).truthy()) return run(branch.body, scope, out);
    }
    return run(node.otherwise, scope, out);
  }

  Jump run(const For& node, Scope& scope, MarkedText& out) {
    const Value all = loop_items(node, scope);
    for (std::int64_t i = 0; i < std::ssize(all.items()); ++i) {
      Scope inner{&scope};
      assign(node.target, all.items()[i], inner);
      inner.variables["loop"] = Value::object(std::make_shared<Loop>(all, i), all);
      if (run(node.body, inner, out) == Jump::kBreak) break;
    }
    Scope inner{&scope};
    return all.truthy() ? Jump::kNone : run(node.otherwise, inner, out);
  }

  Jump run(const Set& node, Scope& scope, MarkedText& /*out*/) {
    assign(node.target, evaluate(node.expression, scope), scope);
    return Jump::kNone;
  }

  Jump run(const Capture& node, Scope& scope, MarkedText& out) {
    Scope inner{&scope};
    Value text = capture(node.body, inner);
    inner.variables.emplace(Capture::kVariable, std::move(text));
    Value result = evaluate(node.filters, inner);
    if (node.target) {
      assign(*node.target, std::move(result), scope);
    } else {
      write(result, out);
    }
    return Jump::kNone;
  }

  Jump run(const Macro& node, Scope& scope, MarkedText& /*out*/) {
    scope.variables[node.name] = make_function([this, &node](const Arguments& given) { return call(node, given); });
    return Jump::kNone;
  }

  void write(const Value& value, MarkedText& out) {
    budget_.spend(value.weight());
    print(value, out);
  }

  Value capture(const Block& statements, Scope& scope) {
    const int line = line_;
    MarkedText text;
    run(statements, scope, text);
    line_ = line;
    return Value::string(std::move(text));
  }

  Value loop_items(const For& node, const Scope& scope) {
    Value all = iterate(evaluate(node.iterable, scope), budget_);
    if (!node.condition) return all;
    Items kept;
    for (const Value& item : all.items()) {
      Scope inner{&scope};
      assign(node.target, item, inner);
      if (evaluate(*node.condition, inner).truthy()) kept.push_back(item);
    }
    return Value::list(std::move(kept));
  }

  void assign(const Target& target, Value value, Scope& scope) {
    if (!target.attribute.empty()) {
      const Value holder = look_up(target.names[0], scope);
      const auto* space =
          holder.is(Value::Type::kObject) ? dynamic_cast<const Namespace*>(&holder.as_object()) : nullptr;
      if (space == nullptr) holder.fail_expecting("a namespace");
      budget_.spend(Value::kItemWeight + target.attribute.size());
      space->set(target.attribute, std::move(value));
    } else if (target.unpacks) {
      const Value parts = iterate(value, budget_);
      if (parts.items().size() != target.names.size()) {
        fail_render("cannot unpack {} values into {} names", parts.items().size(), target.names.size());
      }
      for (size_t i = 0; i < target.names.size(); ++i) {
        budget_.step();
        scope.variables[target.names[i]] = parts.items()[i];
      }
    } else {
      scope.variables[target.names[0]] = std::move(value);
    }
  }

  static Value look_up(const std::string& name, const Scope& innermost) {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
    }
    return find_function(name).value_or(Value::undefined(name));
  }

  Value make_namespace(const Arguments& arguments) {
    Variables& members = namespaces_.emplace_back();
    budget_.spend(2 * Value::kItemWeight);
    for (const auto& [key, value] : collect_entries(arguments, budget_)) {
      budget_.spend(key.weight() + Value::kItemWeight);
      members.emplace(key.view(), value);
    }
    return Value::object(std::make_shared<Namespace>(members));
  }

  Value call(const Macro& macro, const Arguments& arguments) {
    // A default applies where nothing was passed, and not where an undefined value was.
    const Value not_passed = Value::object(std::make_shared<Object>());
    const std::vector<std::string_view> names(macro.parameters.begin(), macro.parameters.end());
    budget_.spend(names.size() * (arguments.named.size() + 1));
    Items values(names.size(), not_passed);
    arguments.bind(names, values);

    Scope scope{&top_};
    for (size_t i = 0; i < names.size(); ++i) {
      budget_.step();
      if (equal(values[i], not_passed)) {
        values[i] = macro.defaults[i] ? evaluate(*macro.defaults[i], scope) : Value::undefined(names[i]);
      }
      scope.variables[macro.parameters[i]] = values[i];
    }
    return capture(macro.body, scope);
  }

  Value evaluate(const Expression& node, const Scope& scope) {
    using Kind = Expression::Kind;
    const Budget::Level level(budget_);
    const auto operand = [&](size_t index) { return evaluate(node.operands[index], scope); };
    switch (node.kind) {
      case Kind::kLiteral:
        return node.value;
      case Kind::kVariable:
        return look_up(node.name, scope);
      case Kind::kList:
        return Value::list(evaluate_operands(node, scope));
      case Kind::kTuple:
        return Value::tuple(evaluate_operands(node, scope));
      case Kind::kDict:
        return make_dict(evaluate_operands(node, scope));
      case Kind::kAttribute:
        return get_attribute(operand(0), node.value, budget_);
      case Kind::kItem:
      case Kind::kSlice:
        return subscript(evaluate_operands(node, scope));
      case Kind::kCall:
      case Kind::kFilter:
      case Kind::kTest:
        return evaluate_call(node, scope);
      case Kind::kNegate:
        return negate(operand(0));
      case Kind::kNot:
        return Value::boolean(!operand(0).truthy());
      case Kind::kAnd:
      case Kind::kOr: {
        Value left = operand(0);
        return left.truthy() == (node.kind == Kind::kAnd) ? operand(1) : std::move(left);
      }
      case Kind::kArithmetic:
      case Kind::kComparison:
        return evaluate_chain(node, scope);
      case Kind::kConditional:
        return operand(operand(0).truthy() ? 1 : 2);
    }
    return {};
  }

  Items evaluate_operands(const Expression& node, const Scope& scope) {
    budget_.spend(node.operands.size() * sizeof(Value));
    Items values;
    for (const Expression& operand : node.operands) values.push_back(evaluate(operand, scope));
    return values;
  }

  Value make_dict(const Items& parts) {
    Entries entries;
    for (size_t i = 0; i < parts.size(); i += 2) set_entry(entries, parts[i], parts[i + 1], budget_);
    return Value::dict(std::move(entries));
  }

  Value subscript(const Items& parts) {
    if (parts.size() == 2) return get_item(parts[0], parts[1], budget_);
    return get_slice(parts[0], {parts[1], parts[2], parts[3]}, budget_);
  }

  Value evaluate_call(const Expression& node, const Scope& scope) {
    const Value subject = evaluate(node.operands[0], scope);
    const size_t first_named = node.operands.size() - node.keywords.size();
    Arguments arguments;
    for (size_t i = 1; i < node.operands.size(); ++i) {
      Value value = evaluate(node.operands[i], scope);
      if (i < first_named) {
        arguments.positional.push_back(std::move(value));
      } else {
        arguments.named.emplace_back(node.keywords[i - first_named], std::move(value));
      }
    }
    if (node.kind == Expression::Kind::kCall) return subject.as_object().call(arguments, budget_);
    if (node.kind == Expression::Kind::kFilter) return apply_filter(node.name, {subject, arguments, budget_});
    return Value::boolean(apply_test(node.name, {subject, arguments, budget_}));
  }

  Value evaluate_chain(const Expression& node, const Scope& scope) {
    const bool compares = node.kind == Expression::Kind::kComparison;
    Value left = evaluate(node.operands[0], scope);
    for (size_t i = 0; i < node.operators.size(); ++i) {
      Value right = evaluate(node.operands[i + 1], scope);
      Value result = apply_operator(node.operators[i], left, right, budget_);
      if (compares && !result.truthy()) return result;
      left = compares ? std::move(right) : std::move(result);
    }
    return compares ? Value::boolean(true) : std::move(left);
  }

  Budget budget_;
  Scope top_;
  std::deque<Variables> namespaces_;
  int line_ = 1;
};

}  // namespace

MarkedText evaluate_template(const Block& statements, const Variables& variables, const Limits& limits) {
  return Evaluator(variables, limits).render(statements);
}

}  // namespace qwick::jinja
