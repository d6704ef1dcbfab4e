#pragma once

#include <optional>

#include "text/jinja/value.h"
#include "text/marked_text.h"

namespace qwick::jinja {

// Appends what Python's str() gives, or nothing for an undefined value.
void print(const Value& value, MarkedText& out);
Value to_string(const Value& value);

// The arguments of Python's json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  std::optional<MarkedText> indent;
  MarkedText item_separator{", "}, key_separator{": "};
  bool sort_keys = false;
};

MarkedText to_json(const Value& value, const JsonStyle& style);

}  // namespace qwick::jinja
