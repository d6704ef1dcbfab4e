#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "qwick/types.h"

// Readers of option values. Each throws kInvalidArgument, saying what it expected.
namespace qwick::cli {

int read_integer(std::string_view text, int lowest, int highest = std::numeric_limits<int>::max());
// Separated by commas.
std::vector<int> read_integers(std::string_view text, int lowest, int highest = std::numeric_limits<int>::max());
// Tokens, as vLLM writes them: 32k is 32,000 and 32K is 32,768. "auto" and -1 give 0.
int read_context(std::string_view text);
// Pixels, or a width and a height such as "1280x720".
int read_area(std::string_view text, int lowest, int highest);
float read_real(std::string_view text, float lowest, float highest);
std::uint64_t read_seed(std::string_view text);
// Such as "1.5G". K, M, G and T count in 1024s, as do KiB and its like; KB and its like count in 1000s.
std::uint64_t read_size(std::string_view text);
// Seconds, from a millisecond to a day.
std::chrono::milliseconds read_duration(std::string_view text);
Quantization read_quantization(std::string_view text);

}  // namespace qwick::cli
