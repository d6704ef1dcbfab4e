#pragma once

#include "text/jinja/budget.h"
#include "text/jinja/syntax.h"
#include "text/jinja/template.h"
#include "text/marked_text.h"

namespace qwick::jinja {

MarkedText evaluate_template(const Block& statements, const Variables& variables, const Limits& limits);

}  // namespace qwick::jinja
