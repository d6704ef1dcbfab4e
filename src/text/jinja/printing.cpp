#include "text/jinja/printing.h"

#include <utf8proc.h>

#include <cmath>
#include <cstdint>
#include <string>

#include "base/strings/utf8.h"
#include "text/jinja/operators.h"

namespace qwick::jinja {
namespace {

using Type = Value::Type;

std::string format_real(double value) {
  if (std::isnan(value)) return "nan";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

// `escape` returns the spelling of a character, or nothing to keep it. An escape has the origin of its character.
template <class Escape>
void append_quoted(const MarkedText& text, char quote, const Escape& escape, MarkedText& out) {
  out.append({&quote, 1});
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const Utf8Step step = read_utf8(text.view().substr(at));
    const char32_t c = step.code_point;
    const bool needs_backslash = c == '\\' || c == static_cast<char32_t>(quote);
    const std::string escaped = needs_backslash ? std::string{'\\', static_cast<char>(c)} : escape(std::uint32_t{c});
    if (!escaped.empty()) {
      out.append(text, copied, at - copied);
      out.append(escaped, text.origin(at, step.length));
      copied = at + step.length;
    }
    at += step.length;
  }
  out.append(text, copied);
  out.append({&quote, 1});
}

std::string escape_for_python(std::uint32_t c) {
  if (c == '\n' || c == '\r' || c == '\t') return c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t";
  const char group = utf8proc_category_string(static_cast<utf8proc_int32_t>(c))[0];
  if (c == ' ' || (group != 'C' && group != 'Z')) return {};
  if (c < 0x100) return fmt::format("\\x{:02x}", c);
  return c < 0x10000 ? fmt::format("\\u{:04x}", c) : fmt::format("\\U{:08x}", c);
}

std::string escape_for_json(std::uint32_t c, bool ensure_ascii) {
  if (c >= 0x20 && (c < 0x7F || !ensure_ascii)) return {};
  if (c >= '\b' && c <= '\r' && c != '\v') return {'\\', "btn_fr"[c - '\b']};
  if (c < 0x10000) return fmt::format("\\u{:04x}", c);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((c - 0x10000) >> 10), 0xDC00 + (c & 0x3FF));
}

// Python's repr(), which is how the parts of a container are printed.
void represent(const Value& value, MarkedText& out) {
  if (value.is(Type::kString)) {
    const bool prefers_double =
        value.view().find('\'') != std::string_view::npos && value.view().find('"') == std::string_view::npos;
    append_quoted(value.text(), prefers_double ? '"' : '\'', escape_for_python, out);
  } else if (value.is_defined()) {
    print(value, out);
  } else {
    out.append("Undefined");
  }
}

void print_items(const Items& items, MarkedText& out) {
  for (const Value& item : items) {
    if (&item != items.data()) out.append(", ");
    represent(item, out);
  }
}

void print_entries(const Entries& entries, MarkedText& out) {
  for (const auto& entry : entries) {
    if (&entry != entries.data()) out.append(", ");
    represent(entry.first, out);
    out.append(": ");
    represent(entry.second, out);
  }
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, MarkedText& out) : style_(style), out_(out) {}

  void write(const Value& value) {
    if (value.is(Type::kString)) {
      append_quoted(value.text(), '"', [&](std::uint32_t c) { return escape_for_json(c, style_.ensure_ascii); }, out_);
    } else if (value.has_items()) {
      write_container("[", value.items(), "]");
    } else if (value.is(Type::kDict)) {
      write_container("{", style_.sort_keys ? sort_by_key(value.entries(), /*descending=*/false) : value.entries(),
                      "}");
    } else {
      out_.append(spell_scalar(value));
    }
  }

 private:
  static std::string spell_scalar(const Value& value) {
    if (value.is(Type::kNone)) return "null";
    if (value.is(Type::kBoolean)) return value.truthy() ? "true" : "false";
    if (value.is(Type::kInteger)) return std::to_string(value.as_integer());
    if (!value.is(Type::kFloat)) fail_render("cannot write {} as JSON", value.describe());
    const double real = value.as_real();
    if (std::isinf(real)) return real < 0 ? "-Infinity" : "Infinity";
    return std::isnan(real) ? "NaN" : format_real(real);
  }

  void write(const Entries::value_type& entry) {
    write(entry.first.is(Type::kString) ? entry.first : Value::string(spell_scalar(entry.first)));
    out_.append(style_.key_separator);
    write(entry.second);
  }

  template <class Parts>
  void write_container(std::string_view open, const Parts& parts, std::string_view close) {
    out_.append(open);
    ++depth_;
    for (const auto& part : parts) {
      if (&part != parts.data()) out_.append(style_.item_separator);
      start_line();
      write(part);
    }
    --depth_;
    if (!parts.empty()) start_line();
    out_.append(close);
  }

  void start_line() {
    if (!style_.indent) return;
    out_.append("\n");
    for (int level = 0; level < depth_; ++level) out_.append(*style_.indent);
  }

  const JsonStyle& style_;
  MarkedText& out_;
  int depth_ = 0;
};

}  // namespace

void print(const Value& value, MarkedText& out) {
  switch (value.type()) {
    case Type::kUndefined:
      return;
    case Type::kNone:
      return out.append("None");
    case Type::kBoolean:
      return out.append(value.truthy() ? "True" : "False");
    case Type::kInteger:
      return out.append(std::to_string(value.as_integer()));
    case Type::kFloat:
      return out.append(format_real(value.as_real()));
    case Type::kString:
      return out.append(value.text());
    case Type::kList:
      out.append("[");
      print_items(value.items(), out);
      return out.append("]");
    case Type::kTuple:
      out.append("(");
      print_items(value.items(), out);
      return out.append(value.items().size() == 1 ? ",)" : ")");
    case Type::kDict:
      out.append("{");
      print_entries(value.entries(), out);
      return out.append("}");
    case Type::kObject:
      fail_render("cannot print a function, a loop or a namespace");
  }
}

Value to_string(const Value& value) {
  if (value.is(Type::kString)) return value;
  MarkedText text;
  print(value, text);
  return Value::string(std::move(text));
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
  MarkedText out;
  JsonWriter(style, out).write(value);
  return out;
}

}  // namespace qwick::jinja
