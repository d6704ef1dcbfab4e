#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace qwick::jinja {

struct Expression {
  // Each comment lists the operands.
  enum class Kind {
    kLiteral,
    kVariable,
    kList,         // the items
    kTuple,        // the items
    kDict,         // keys and values in turn
    kAttribute,    // the subject; `value` is the name
    kItem,         // the subject, the key
    kSlice,        // the subject, start, stop, step
    kCall,         // the function, then the arguments
    kFilter,       // the subject, then the arguments
    kTest,         // the subject, then the arguments
    kNegate,       // one
    kNot,          // one
    kAnd,          // two
    kOr,           // two
    kArithmetic,   // one more than `operators`, applied from the left
    kComparison,   // one more than `operators`, chained as in a < b < c
    kConditional,  // the condition, the value if it holds, the value if not
  };

  Kind kind;
  std::vector<Expression> operands;
  Value value;
  std::string name;                   // of a variable, a filter or a test
  std::vector<std::string> keywords;  // the names of the last arguments
  std::vector<Operator> operators;
  int height = 1;
};

struct Statement;
using Block = std::vector<Statement>;

// What `set` and `for` assign to.
struct Target {
  std::vector<std::string> names;
  bool unpacks = false;
  std::string attribute;  // of the namespace names[0], if not empty
};

struct Output {
  Expression expression;
};
struct If {
  struct Branch {
    int line;
    Expression condition;
    Block body;
  };
  std::vector<Branch> branches;
  Block otherwise;
};
struct For {
  Target target;
  Expression iterable;
  std::optional<Expression> condition;
  Block body, otherwise;
};
struct Set {
  Target target;
  Expression expression;
};
// A block whose text goes through filters, then to a variable ({% set x %}) or to the output ({% filter f %}).
struct Capture {
  static constexpr std::string_view kVariable = "(captured)";  // how `filters` refers to the text
  std::optional<Target> target;
  Expression filters;
  Block body;
};
struct Macro {
  std::string name;
  std::vector<std::string> parameters;
  std::vector<std::optional<Expression>> defaults;
  Block body;
};
enum class Jump { kNone, kBreak, kContinue };

struct Statement {
  int line;
  std::variant<Output, If, For, Set, Capture, Macro, Jump> node;
};

}  // namespace qwick::jinja
