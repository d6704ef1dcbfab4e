#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <charconv>

namespace qwick::jinja {
namespace {

Expression literal(Value value) { return {.kind = Expression::Kind::kLiteral, .value = std::move(value)}; }

}  // namespace

const Lexeme& ExpressionParser::peek(size_t ahead) const {
  return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  ++at_;
  return lexeme;
}

bool ExpressionParser::is_at(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::kSymbol || lexeme.kind == Lexeme::Kind::kName) && lexeme.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!is_at(word)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

const std::string& ExpressionParser::expect(Lexeme::Kind kind, std::string_view description) {
  if (peek().kind != kind) fail_expecting(description);
  return next().text;
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  const std::string found = peek().kind == Lexeme::Kind::kEnd ? "the end" : fmt::format("'{}'", peek().text);
  fail_to_parse(ErrorKind::kBadModel, peek().line, fmt::format("expected {}, got {}", description, found));
}

void ExpressionParser::check_nesting(int depth) const {
  if (depth <= kMaxNesting) return;
  fail_to_parse(ErrorKind::kUnsupported, peek().line, fmt::format("it nests deeper than {} levels", kMaxNesting));
}

Expression ExpressionParser::nested(Expression (ExpressionParser::*part)()) {
  check_nesting(++depth_);
  Expression result = (this->*part)();
  --depth_;
  return result;
}

void ExpressionParser::add_operand(Expression& parent, Expression operand) const {
  parent.height = std::max(parent.height, operand.height + 1);
  check_nesting(parent.height);
  parent.operands.push_back(std::move(operand));
}

template <class... Operands>
Expression ExpressionParser::make(Kind kind, Operands... operands) const {
  Expression result{.kind = kind};
  (add_operand(result, std::move(operands)), ...);
  return result;
}

Expression ExpressionParser::expression_list() {
  Expression first = expression();
  if (!is_at(",")) return first;
  Expression tuple = make(Kind::kTuple, std::move(first));
  while (accept(",") && !is_at(")") && peek().kind != Lexeme::Kind::kClose) add_operand(tuple, expression());
  return tuple;
}

Expression ExpressionParser::expression() {
  Expression result = disjunction();
  while (accept("if")) {
    Expression condition = disjunction();
    Expression otherwise = accept("else") ? nested(&ExpressionParser::expression) : literal({});
    result = make(Kind::kConditional, std::move(condition), std::move(result), std::move(otherwise));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (accept("or")) result = make(Kind::kOr, std::move(result), conjunction());
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (accept("and")) result = make(Kind::kAnd, std::move(result), negation());
  return result;
}

Expression ExpressionParser::negation() {
  return accept("not") ? make(Kind::kNot, nested(&ExpressionParser::negation)) : comparison();
}

std::optional<Operator> ExpressionParser::accept_operator(Symbols symbols) {
  for (const auto& [symbol, op] : symbols) {
    if (op == Operator::kNotIn ? is_at("in", 1) && accept("not") && accept("in") : accept(symbol)) return op;
  }
  return std::nullopt;
}

// A chain is kept flat, so that a long run of `+` is not a deep tree.
Expression ExpressionParser::chain(Kind kind, Symbols symbols, Expression (ExpressionParser::*operand)()) {
  Expression first = (this->*operand)();
  std::optional<Operator> op = accept_operator(symbols);
  if (!op) return first;
  Expression result = make(kind, std::move(first));
  for (; op; op = accept_operator(symbols)) {
    result.operators.push_back(*op);
    add_operand(result, (this->*operand)());
  }
  return result;
}

Expression ExpressionParser::comparison() {
  return chain(Kind::kComparison,
               {{"==", Operator::kEqual},
                {"!=", Operator::kNotEqual},
                {"<", Operator::kLess},
                {"<=", Operator::kLessOrEqual},
                {">", Operator::kGreater},
                {">=", Operator::kGreaterOrEqual},
                {"in", Operator::kIn},
                {"not in", Operator::kNotIn}},
               &ExpressionParser::sum);
}

Expression ExpressionParser::sum() {
  return chain(Kind::kArithmetic, {{"+", Operator::kAdd}, {"-", Operator::kSubtract}},
               &ExpressionParser::concatenation);
}

Expression ExpressionParser::concatenation() {
  return chain(Kind::kArithmetic, {{"~", Operator::kConcatenate}}, &ExpressionParser::product);
}

Expression ExpressionParser::product() {
  return chain(
      Kind::kArithmetic,
      {{"*", Operator::kMultiply}, {"/", Operator::kDivide}, {"//", Operator::kFloorDivide}, {"%", Operator::kModulo}},
      &ExpressionParser::power);
}

Expression ExpressionParser::power() {
  return chain(Kind::kArithmetic, {{"**", Operator::kPower}}, &ExpressionParser::filtered);
}

Expression ExpressionParser::filtered() {
  Expression result = nested(&ExpressionParser::unary);
  while (is_at("|") || is_at("is")) {
    result = next().text == "|" ? filter(std::move(result)) : test(std::move(result));
  }
  return result;
}

Expression ExpressionParser::unary() {
  if (accept("-")) return make(Kind::kNegate, nested(&ExpressionParser::unary));
  if (accept("+")) return nested(&ExpressionParser::unary);
  return postfix(primary());
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = make(Kind::kFilter, std::move(subject));
  result.name = expect(Lexeme::Kind::kName, "the name of a filter");
  if (accept("(")) arguments(result);
  return result;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = accept("not");
  Expression result = make(Kind::kTest, std::move(subject));
  result.name = expect(Lexeme::Kind::kName, "the name of a test");
  const bool at_operand = peek().kind == Lexeme::Kind::kSymbol
                              ? is_at("[") || is_at("{")
                              : peek().kind != Lexeme::Kind::kClose && !is_at("else") && !is_at("or") && !is_at("and");
  if (accept("(")) {
    arguments(result);
  } else if (at_operand) {
    add_operand(result, nested(&ExpressionParser::unary));  // as in `is divisibleby 3`
  }
  return negated ? make(Kind::kNot, std::move(result)) : std::move(result);
}

void ExpressionParser::arguments(Expression& call) {
  while (!accept(")")) {
    if (peek().kind == Lexeme::Kind::kName && is_at("=", 1)) {
      call.keywords.push_back(next().text);
      next();
    } else if (!call.keywords.empty()) {
      fail_expecting("a named argument");
    }
    add_operand(call, nested(&ExpressionParser::expression));
    if (!is_at(")")) expect(",");
  }
}

Expression ExpressionParser::postfix(Expression subject) {
  while (true) {
    if (accept("[")) {
      subject = subscript(std::move(subject));
    } else if (accept("(")) {
      subject = make(Kind::kCall, std::move(subject));
      arguments(subject);
    } else if (!accept(".")) {
      return subject;
    } else if (peek().kind == Lexeme::Kind::kInteger) {
      subject = make(Kind::kItem, std::move(subject), number());
    } else {
      subject = make(Kind::kAttribute, std::move(subject));
      subject.value = Value::string(expect(Lexeme::Kind::kName, "the name of an attribute"));
    }
  }
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] { return is_at(":") || is_at("]") ? literal(Value::none()) : expression(); };
  if (is_at("]")) fail_expecting("an index");
  Expression result = make(Kind::kItem, std::move(subject), bound());
  if (accept(":")) {
    result.kind = Kind::kSlice;
    add_operand(result, bound());
    add_operand(result, accept(":") ? bound() : literal(Value::none()));
  }
  expect("]");
  return result;
}

Expression ExpressionParser::primary() {
  if (peek().kind == Lexeme::Kind::kInteger || peek().kind == Lexeme::Kind::kFloat) return number();
  if (peek().kind == Lexeme::Kind::kString) {
    std::string text;
    while (peek().kind == Lexeme::Kind::kString) text += next().text;
    return literal(Value::string(text));
  }
  if (accept("[")) return collection(Kind::kList, "]");
  if (accept("{")) return collection(Kind::kDict, "}");
  if (accept("(")) {
    Expression inner = is_at(")") ? make(Kind::kTuple) : expression_list();
    expect(")");
    return inner;
  }
  const std::string& name = expect(Lexeme::Kind::kName, "an expression");
  if (name == "true" || name == "True") return literal(Value::boolean(true));
  if (name == "false" || name == "False") return literal(Value::boolean(false));
  if (name == "none" || name == "None") return literal(Value::none());
  return {.kind = Kind::kVariable, .name = name};
}

Expression ExpressionParser::number() {
  const auto parse = [&](auto result) {
    const std::string& text = peek().text;
    if (std::from_chars(text.data(), text.data() + text.size(), result).ec != std::errc()) {
      fail_expecting("a number that fits in 64 bits");
    }
    next();
    return result;
  };
  const bool is_float = peek().kind == Lexeme::Kind::kFloat;
  return literal(is_float ? Value::real(parse(0.0)) : Value::integer(parse(std::int64_t{0})));
}

Expression ExpressionParser::collection(Kind kind, std::string_view closer) {
  Expression result = make(kind);
  while (!accept(closer)) {
    add_operand(result, expression());
    if (kind == Kind::kDict) {
      expect(":");
      add_operand(result, expression());
    }
    if (!is_at(closer)) expect(",");
  }
  return result;
}

}  // namespace qwick::jinja
