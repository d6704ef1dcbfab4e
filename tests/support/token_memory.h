#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "ops/batch.h"
#include "ops/cache_memory.h"
#include "qwick/error.h"

namespace qwick::test {

using Tokens = std::vector<Token>;

inline Tokens operator+(Tokens a, const Tokens& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Stands in for a model and its back end. Pages hold the tokens themselves and a slot holds a hash of them, so the next
// token depends on all of both, and any wrong sharing, copying or reuse changes it.
class TokenMemory final : public CacheMemory {
 public:
  static constexpr size_t kPageBytes = sizeof(Token) * kPageTokens;
  static constexpr size_t kSlotBytes = 4 * kPageBytes;

  size_t page_bytes() const override { return kPageBytes; }
  size_t slot_bytes() const override { return slots_.empty() ? 0 : kSlotBytes; }
  void allocate_cache(int pages, int slots) override {
    pages_.resize(pages);
    slots_.resize(slots);
  }
  void discard(CacheUnit unit, std::int32_t id) override { units(unit).at(id).clear(); }
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override {
    check_device();
    touch(unit, to) = units(unit).at(from);
  }
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override {
    const Unit& from = (unit == CacheUnit::kPage ? pages_ : slots_).at(id);
    std::ranges::copy(std::as_bytes(std::span(from)).subspan(offset, to.size()), to.begin());
  }
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override {
    std::ranges::copy(from, std::as_writable_bytes(std::span(touch(unit, id))).subspan(offset).begin());
  }

  // Of all that has been used and not discarded.
  size_t resident_bytes() const {
    size_t words = 0;
    for (const auto* all : {&pages_, &slots_}) {
      for (const Unit& unit : *all) words += unit.size();
    }
    return words * sizeof(std::uint32_t);
  }

  static Token next_token(std::span<const Token> tokens) {
    std::uint32_t hash = 0;
    for (const Token token : tokens) hash = fold(hash, token);
    return pick(hash, hash);
  }

  void forward(const Batch& batch) { batch.link ? run_link(batch) : run(batch); }

  void collect(const Batch& batch) {
    check_device();
    for (int i = 0; i < std::ssize(batch.outputs); ++i) deliver(batch.outputs[i], kept_.at(batch.placeholder_of(i)));
  }

  // An MTP head that is always right.
  void draft(const Batch& batch) {
    for (const Batch::Sequence& sequence : batch.sequences) {
      Tokens tokens;
      for (int place = 0; place <= sequence.past; ++place) {
        std::uint32_t& cached = touch(CacheUnit::kPage, sequence.pages[place / kPageTokens])[place % kPageTokens];
        if (place == sequence.past) cached = batch.tokens[sequence.first_row];
        tokens.push_back(static_cast<Token>(cached));
      }
      *batch.outputs[sequence.first_row].token = next_token(tokens);
    }
  }

  int rows_computed = 0, chained_steps = 0;
  bool is_lost = false;  // as a GPU may be

 private:
  using Unit = std::vector<std::uint32_t>;

  void run_link(Batch batch) {
    if (batch.link > 0) {
      for (Token& token : batch.tokens) token = kept_.at(token);
      ++chained_steps;
    }
    for (int i = 0; i < std::ssize(batch.outputs); ++i) {
      batch.outputs[i].token = &kept_[batch.placeholder_of(i)];
      batch.outputs[i].logprobs = nullptr;
    }
    run(batch);
  }

  void run(const Batch& batch) {
    check_device();
    for (const Batch::Sequence& sequence : batch.sequences) {
      const auto cached = [&](int place) -> std::uint32_t& {
        return touch(CacheUnit::kPage, sequence.pages[place / kPageTokens])[place % kPageTokens];
      };
      std::uint32_t hash = 0;
      for (int place = 0; place < sequence.past; ++place) hash = fold(hash, cached(place));
      std::uint32_t stateless = hash;
      std::uint32_t& state = slots_.empty() ? stateless : touch(CacheUnit::kSlot, sequence.slot)[0];
      if (sequence.past == 0) state = 0;
      for (int i = 0; i < sequence.accepted_drafts; ++i) state = fold(state, drafts_.at(sequence.slot).at(i));
      std::uint32_t with_drafts = state;
      for (int i = 0; i < sequence.rows; ++i) {
        const std::uint32_t token = cached(sequence.past + i) = input_of(batch, sequence.first_row + i);
        hash = fold(hash, token);
        with_drafts = fold(with_drafts, token);
        if (i < sequence.rows - sequence.drafts) state = with_drafts;
        for (const Batch::Output& output : batch.outputs) {
          if (output.row != sequence.first_row + i) continue;
          deliver(output, output.rule.restriction.forced.value_or(pick(hash, with_drafts)));
          if (output.is_draft_right != nullptr) *output.is_draft_right = *output.token == batch.tokens[output.row + 1];
        }
      }
    }
    keep_drafts(batch);
    rows_computed += batch.rows();
  }

  void check_device() const {
    if (is_lost) throw Error(ErrorKind::kIo, "the device was lost");
  }
  std::vector<Unit>& units(CacheUnit unit) { return unit == CacheUnit::kPage ? pages_ : slots_; }
  Unit& touch(CacheUnit unit, std::int32_t id) {
    units(unit).at(id).resize(bytes(unit) / sizeof(std::uint32_t));
    return units(unit)[id];
  }

  static Token input_of(const Batch& batch, int row) {
    const auto injection = std::ranges::find(batch.injections, row, &Batch::Injection::row);
    return injection == batch.injections.end() ? batch.tokens[row] : static_cast<Token>(injection->embedding[0]);
  }

  // As in a real back end, a step with drafts ends the wait of all earlier ones.
  void keep_drafts(const Batch& batch) {
    if (std::ranges::any_of(batch.sequences, &Batch::Sequence::drafts)) drafts_.clear();
    for (const Batch::Sequence& sequence : batch.sequences) {
      const auto end = batch.tokens.begin() + sequence.first_row + sequence.rows;
      drafts_[sequence.slot].assign(end - sequence.drafts, end);
    }
  }

  // The token stands in for its own log-probability.
  static void deliver(const Batch::Output& output, Token next) {
    if (output.token != nullptr) *output.token = next;
    if (output.logprobs != nullptr) output.logprobs->logprob = static_cast<float>(next);
  }

  static std::uint32_t fold(std::uint32_t hash, std::uint32_t token) {
    return (hash ^ hash >> 15) * 2654435761U + token + 1;
  }
  static Token pick(std::uint32_t pages, std::uint32_t state) { return static_cast<Token>((pages + 2 * state) % 1009); }

  std::vector<Unit> pages_, slots_;
  std::map<SlotId, Tokens> drafts_;
  std::map<Token, Token> kept_;  // by placeholder
};

}  // namespace qwick::test
