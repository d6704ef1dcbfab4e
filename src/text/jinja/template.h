#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/budget.h"
#include "text/jinja/value.h"
#include "text/marked_text.h"

namespace qwick::jinja {

struct Statement;

using Variables = std::map<std::string, Value, std::less<>>;

// A chat template, rendered as transformers has Jinja2 render it. docs/prompts.md lists what is supported.
// Any number of threads may share one.
class Template {
 public:
  static constexpr size_t kMaxSourceBytes = 1 << 20;

  // A syntax error is kBadModel, and sound Jinja that we cannot run is kUnsupported.
  explicit Template(std::string_view source);
  Template(Template&&) noexcept;
  Template& operator=(Template&&) noexcept;
  ~Template();

  // Each byte of the result has the origin of the string that it came from. What the template raises, or cannot do
  // with these variables, is kInvalidArgument.
  MarkedText render(const Variables& variables, const Limits& limits = {}) const;

 private:
  std::vector<Statement> statements_;
};

}  // namespace qwick::jinja
