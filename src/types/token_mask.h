#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "qwick/types.h"

namespace qwick {

// A set of tokens, a bit for each.
class TokenMask {
 public:
  static constexpr int kWordBits = 32;

  explicit TokenMask(int tokens = 0) : words_((tokens + kWordBits - 1) / kWordBits) {}

  void allow(Token token) { allow_if(true, token); }
  // This avoids a branch, which would often be mispredicted.
  void allow_if(bool condition, std::uint32_t token) {
    words_[token / kWordBits] |= (condition ? 1U : 0U) << token % kWordBits;
  }
  TokenMask& operator&=(const TokenMask& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.word(i);
    return *this;
  }
  bool allows(Token token) const { return (word(token / kWordBits) >> token % kWordBits & 1) != 0; }
  bool empty() const {
    return std::ranges::all_of(words_, [](std::uint32_t bits) { return bits == 0; });
  }
  // Zero past the end, since a model may have more rows than its tokenizer has tokens.
  std::uint32_t word(size_t index) const { return index < words_.size() ? words_[index] : 0; }
  std::span<const std::uint32_t> words() const { return words_; }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (std::uint32_t left = words_[i]; left != 0; left &= left - 1) {
        visit(static_cast<Token>(i * kWordBits + std::countr_zero(left)));
      }
    }
  }

  bool operator==(const TokenMask&) const = default;

 private:
  std::vector<std::uint32_t> words_;
};

}  // namespace qwick
