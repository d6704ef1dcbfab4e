#include "server/json/json_text.h"

#include <cmath>

#include "base/error.h"
#include "base/strings/utf8.h"

namespace qwick::server {
namespace {

// Besides the control characters that JSON requires, this escapes those that some stream readers take for a line end.
bool needs_escape(char32_t c) { return c < 0x20 || c == 0x85 || c == 0x2028 || c == 0x2029; }
std::string escape_of(char32_t c) { return fmt::format("\\u{:04x}", static_cast<unsigned>(c)); }

}  // namespace

JsonText::JsonText(double value) : text_(std::isfinite(value) ? fmt::format("{}", value) : "null") {
  // Typed clients tell 0 from 0.0.
  if (text_.find_first_not_of("-0123456789") == std::string::npos) text_ += ".0";
}

JsonText::JsonText(std::string_view value) : text_("\"") {
  while (!value.empty()) {
    const Utf8Step step = read_utf8(value);
    if (step.status != Utf8Step::kValid) {
      text_ += "\xEF\xBF\xBD";
    } else if (step.code_point == '\n') {
      text_ += "\\n";
    } else if (needs_escape(step.code_point)) {
      text_ += escape_of(step.code_point);
    } else {
      if (step.code_point == '"' || step.code_point == '\\') text_ += '\\';
      text_ += value.substr(0, step.length);
    }
    value.remove_prefix(step.length);
  }
  text_ += '"';
}

// Escaping needs no parser here, since characters outside ASCII can occur only inside strings.
JsonText JsonText::verbatim(std::string_view json) {
  JsonText made;
  made.text_.clear();
  while (!json.empty()) {
    const Utf8Step step = read_utf8(json);
    made.text_ += needs_escape(step.code_point) ? escape_of(step.code_point) : std::string(json.substr(0, step.length));
    json.remove_prefix(step.length);
  }
  return made;
}

JsonText JsonText::object(std::initializer_list<std::pair<std::string_view, JsonText>> members) {
  JsonText made;
  made.text_ = "{}";
  for (const auto& [name, value] : members) made.add(name, value);
  return made;
}

JsonText JsonText::array(std::initializer_list<JsonText> items) {
  JsonText made;
  made.text_ = "[]";
  for (const JsonText& item : items) made.push(item);
  return made;
}

JsonText& JsonText::add(std::string_view name, const JsonText& value) {
  QWICK_ASSERT(text_.front() == '{');
  append(JsonText(name).text_ + ':', value.text_);
  return *this;
}

JsonText& JsonText::merge(const JsonText& other) {
  QWICK_ASSERT(text_.front() == '{' && other.text_.front() == '{');
  const std::string_view members = std::string_view(other.text_).substr(1, other.text_.size() - 2);
  if (!members.empty()) append("", members);
  return *this;
}

JsonText& JsonText::push(const JsonText& item) {
  QWICK_ASSERT(text_.front() == '[');
  append("", item.text_);
  return *this;
}

void JsonText::append(std::string_view label, std::string_view value) {
  const char bracket = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_.append(label).append(value).push_back(bracket);
}

}  // namespace qwick::server
