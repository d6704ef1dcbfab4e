#include "text/bpe.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/error.h"

namespace qwick {

// A linked list of symbols, with a heap of the neighbours that could merge. The buffers serve word after word.
class Bpe::Word {
 public:
  explicit Word(const Bpe& bpe) : bpe_(bpe) {}

  void encode(std::string_view bytes, std::vector<Token>& out) {
    symbols_.clear();
    for (const unsigned char byte : bytes) {
      const auto at = static_cast<std::int32_t>(symbols_.size());
      if (bpe_.byte_tokens_[byte] != kNone) symbols_.push_back({bpe_.byte_tokens_[byte], at - 1, at + 1, kNone});
    }
    if (symbols_.empty()) return;
    symbols_.back().next = kNone;

    for (std::int32_t at = 0; at != kNone; at = symbols_[at].next) offer(at);
    while (!heap_.empty()) {
      std::pop_heap(heap_.begin(), heap_.end(), std::greater<>());
      const auto rank = static_cast<std::int32_t>(heap_.back() >> 32);
      const auto at = static_cast<std::int32_t>(heap_.back() & UINT32_MAX);
      heap_.pop_back();
      if (symbols_[at].rank == rank) merge(at);  // otherwise a neighbour has merged since the offer
    }
    for (std::int32_t at = 0; at != kNone; at = symbols_[at].next) out.push_back(symbols_[at].token);
  }

 private:
  struct Symbol {
    Token token;
    std::int32_t previous, next;
    std::int32_t rank;  // of the merge with the next symbol
  };

  void offer(std::int32_t at) {
    Symbol& symbol = symbols_[at];
    symbol.rank = symbol.next == kNone ? kNone : bpe_.ranks_[bpe_.find_slot(symbol.token, symbols_[symbol.next].token)];
    if (symbol.rank == kNone) return;
    heap_.push_back(static_cast<std::uint64_t>(symbol.rank) << 32 | static_cast<std::uint64_t>(at));
    std::push_heap(heap_.begin(), heap_.end(), std::greater<>());
  }

  void merge(std::int32_t at) {
    Symbol& left = symbols_[at];
    Symbol& right = symbols_[left.next];
    left.token = bpe_.merges_[left.rank].result;
    left.next = right.next;
    right.rank = kNone;
    if (left.next != kNone) symbols_[left.next].previous = at;
    offer(at);
    if (left.previous != kNone) offer(left.previous);
  }

  const Bpe& bpe_;
  std::vector<Symbol> symbols_;
  std::vector<std::uint64_t> heap_;  // rank, then position, so that the leftmost of equals comes first
};

Bpe::Bpe(const Vocabulary& vocabulary)
    : merges_(vocabulary.merges), ranks_(std::bit_ceil(2 * merges_.size() + 1), kNone) {
  const auto is_normal = [&](Token id) { return vocabulary.kinds[id] == Vocabulary::Kind::kNormal; };
  const auto size = static_cast<Token>(vocabulary.tokens.size());

  byte_tokens_.fill(kNone);
  for (Token id = 0; id < size; ++id) {
    const std::string& bytes = vocabulary.tokens[id];
    if (bytes.size() == 1 && is_normal(id)) byte_tokens_[static_cast<unsigned char>(bytes[0])] = id;
  }
  for (size_t rank = 0; rank < merges_.size(); ++rank) {
    const auto [left, right, result] = merges_[rank];
    QWICK_ASSERT(std::min({left, right, result}) >= 0 && std::max({left, right, result}) < size);
    // Merging up to an added token would give it to text that must stay text.
    if (is_normal(result)) ranks_[find_slot(left, right)] = static_cast<std::int32_t>(rank);
  }
}

size_t Bpe::find_slot(Token left, Token right) const {
  const std::uint64_t key = static_cast<std::uint64_t>(left) << 21 ^ static_cast<std::uint64_t>(right);
  const size_t mask = ranks_.size() - 1;
  for (size_t slot = (key * 0x9E3779B97F4A7C15 >> 40) & mask;; slot = (slot + 1) & mask) {
    const std::int32_t rank = ranks_[slot];
    if (rank == kNone || (merges_[rank].left == left && merges_[rank].right == right)) return slot;
  }
}

void Bpe::encode(std::span<const std::string_view> words, std::vector<Token>& out) const {
  // A word that is itself a token gets no shortcut: some tokens are out of the merges' reach.
  Word word(*this);
  for (const std::string_view bytes : words) word.encode(bytes, out);
}

}  // namespace qwick
