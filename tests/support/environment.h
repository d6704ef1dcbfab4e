#pragma once

#include <optional>
#include <string>

#include "base/os/process.h"

namespace qwick::test {

// Sets an environment variable, or unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value) : name_(name), saved_(environment(name)) {
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(saved_); }

  void set(const std::optional<std::string>& value) {
    value ? set_environment(name_, value->c_str()) : unset_environment(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> saved_;
};

}  // namespace qwick::test
