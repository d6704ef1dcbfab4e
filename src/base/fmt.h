#pragma once

// fmt::format. Older versions have it in a header that compiles much faster.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif
