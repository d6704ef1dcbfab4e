#pragma once

#include <stdexcept>
#include <string>

namespace qwick {

enum class ErrorKind {
  kInvalidArgument,  // an option, prompt or message list
  kNotFound,         // a path, or a name on the hub
  kBadModel,         // a damaged or inconsistent model file
  kUnsupported,      // a sound file or request that this build cannot run
  kContextOverflow,
  kOutOfMemory,
  kIo,       // a failed read or write, such as on a full disk
  kNetwork,  // the hub could not be reached, or sent damaged data
  kRefused,  // the hub denied access
};

// The one exception that qwick throws. Its message is a line that names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace qwick
