#pragma once

#include <cstdint>
#include <vector>

#include "cache/prefix_cache.h"
#include "ops/batch.h"

namespace qwick::test {

// Stands in for a model and its back end. Pages hold the tokens themselves and a slot holds a hash of them, so the next
// token depends on all of both, and any wrong sharing, copying or reuse changes it.
class TokenMemory final : public CacheMemory {
 public:
  size_t page_bytes() const override { return sizeof(Page); }
  size_t slot_bytes() const override { return sizeof(std::uint32_t); }
  void allocate_cache(int pages, int slots) override {
    pages_.resize(pages);
    slots_.resize(slots);
  }
  void copy_page(PageId from, PageId to) override { pages_.at(to) = pages_.at(from); }
  void copy_slot(SlotId from, SlotId to) override { slots_.at(to) = slots_.at(from); }

  static Token next_token(std::span<const Token> tokens) {
    std::uint32_t hash = 0;
    for (const Token token : tokens) hash = fold(hash, token);
    return pick(hash, hash);
  }

  void forward(const Batch& batch) {
    for (const Batch::Sequence& sequence : batch.sequences) {
      const auto cached = [&](int place) -> Token& {
        return pages_.at(sequence.pages[place / kPageTokens])[place % kPageTokens];
      };
      if (!slots_.empty() && sequence.past == 0) slots_.at(sequence.slot) = 0;
      for (int i = 0; i < sequence.rows; ++i) {
        const Token token = cached(sequence.past + i) = batch.tokens[sequence.first_row + i];
        if (!slots_.empty()) slots_.at(sequence.slot) = fold(slots_.at(sequence.slot), token);
      }
      std::uint32_t hash = 0;
      for (int place = 0; place < sequence.past + sequence.rows; ++place) hash = fold(hash, cached(place));
      for (const Batch::Output& output : batch.outputs) {
        if (output.row != sequence.first_row + sequence.rows - 1) continue;
        *output.token = pick(hash, slots_.empty() ? hash : slots_.at(sequence.slot));
      }
    }
    rows_computed += batch.rows();
  }

  int rows_computed = 0;

 private:
  using Page = std::array<Token, kPageTokens>;

  static std::uint32_t fold(std::uint32_t hash, Token token) { return (hash ^ hash >> 15) * 2654435761U + token + 1; }
  static Token pick(std::uint32_t pages, std::uint32_t state) { return static_cast<Token>((pages + 2 * state) % 1009); }

  std::vector<Page> pages_;
  std::vector<std::uint32_t> slots_;
};

}  // namespace qwick::test
