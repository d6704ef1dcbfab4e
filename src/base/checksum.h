#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace qwick {

// This checksum detects accidents, not forgeries. Each step is a bijection, so damage within one word always shows. It
// is part of the model file's format: see docs/internals/model-file.md.
inline std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t sum = bytes.size();
  const auto absorb = [&sum](const char* data, size_t size) {
    std::uint64_t word = 0;
    std::memcpy(&word, data, size);
    sum = (sum ^ word) * 0x9E3779B97F4A7C15;
    sum ^= sum >> 32;
  };
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) absorb(bytes.data(), 8);
  if (!bytes.empty()) absorb(bytes.data(), bytes.size());
  return sum;
}

inline std::uint64_t checksum(std::span<const std::byte> bytes) {
  return checksum(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

}  // namespace qwick
