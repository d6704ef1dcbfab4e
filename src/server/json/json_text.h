#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace qwick::server {

// A JSON value, held as its text. As a tree, a reply with log-probabilities would take ten times the memory.
class JsonText {
 public:
  JsonText(std::nullptr_t = nullptr) : text_("null") {}
  JsonText(bool value) : text_(value ? "true" : "false") {}
  JsonText(std::integral auto value) : text_(std::to_string(value)) {}
  // What is not finite becomes null.
  JsonText(double value);
  // Broken UTF-8 becomes U+FFFD.
  JsonText(std::string_view value);
  JsonText(const std::string& value) : JsonText(std::string_view(value)) {}
  JsonText(const char* value) : JsonText(std::string_view(value)) {}

  // Wraps text that is already JSON, and that must be on one line.
  static JsonText verbatim(std::string_view json);
  static JsonText object(std::initializer_list<std::pair<std::string_view, JsonText>> members = {});
  static JsonText array(std::initializer_list<JsonText> items = {});
  static JsonText array_of(const auto& items) {
    JsonText list = array();
    for (const auto& item : items) list.push(item);
    return list;
  }

  // Adds a member to an object, which must not have one of that name yet.
  JsonText& add(std::string_view name, const JsonText& value);
  // Adds the members of another object.
  JsonText& merge(const JsonText& other);
  // Appends an item to an array.
  JsonText& push(const JsonText& item);

  const std::string& str() const { return text_; }
  std::string release() && { return std::move(text_); }

 private:
  void append(std::string_view label, std::string_view value);

  std::string text_;
};

}  // namespace qwick::server
