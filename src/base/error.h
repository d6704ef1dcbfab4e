#pragma once

#include <utility>

#include "qwick/error.h"

#include "base/fmt.h"

namespace qwick {

// A device has failed for as long as this process lives, so only a restart helps.
class DeviceLost final : public Error {
 public:
  explicit DeviceLost(const std::string& message) : Error(ErrorKind::kIo, message) {}
};

// Control characters and broken UTF-8 are escaped, since messages quote files and must stay one line.
Error make_error(ErrorKind kind, std::string_view message);
[[noreturn]] void throw_error(ErrorKind kind, std::string_view message);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(kind, fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace qwick

// This is for our own bugs, never for bad input. It stays on in release builds.
#define QWICK_ASSERT(condition) ((condition) ? void(0) : ::qwick::assertion_failed(#condition, __FILE__, __LINE__))
