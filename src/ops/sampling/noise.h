#pragma once

#include <cstdint>

// The random numbers behind sampling. GPU kernels include this too, so that a seed means the same everywhere.
namespace qwick {

// Gumbel noise from 32 bits lies between -3.2 and 22.9, so a token this far below the best can never win.
inline constexpr float kNoiseRange = 26.1F;

// The finaliser of SplitMix64.
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

constexpr std::uint64_t hash_counter(std::uint64_t key, std::uint64_t counter) {
  return mix_bits(key + (counter + 1) * 0x9E3779B97F4A7C15);
}

constexpr std::uint64_t noise_key(std::uint64_t seed, int position) { return hash_counter(mix_bits(seed), position); }

// Returns a uniform random number that is strictly between 0 and 1.
constexpr double uniform_noise(std::uint64_t key, int token) {
  return (static_cast<double>(hash_counter(key, token) >> 32) + 0.5) * 0x1p-32;
}

}  // namespace qwick
