#pragma once

// This header provides fmt::format. Older versions of fmt have it in a header that compiles much faster.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif
