#include "text/jinja/template.h"

#include "text/jinja/evaluator.h"
#include "text/jinja/parser.h"

namespace qwick::jinja {

Template::Template(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    fail(ErrorKind::kUnsupported, "the chat template is longer than {} bytes", kMaxSourceBytes);
  }
  statements_ = parse(source);
}

Template::Template(Template&&) noexcept = default;
Template& Template::operator=(Template&&) noexcept = default;
Template::~Template() = default;

MarkedText Template::render(const Variables& variables, const Limits& limits) const {
  return evaluate_template(statements_, variables, limits);
}

}  // namespace qwick::jinja
