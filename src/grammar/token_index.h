#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "grammar/automaton.h"
#include "text/tokenizer.h"
#include "types/token_constraint.h"

namespace qwick::grammar {

// A vocabulary, arranged for finding the tokens that an automaton would take. Any number of threads may share one.
class TokenIndex {
 public:
  // The end tokens are allowed after a complete text. End tokens, unwanted tokens and special tokens are never allowed
  // inside a text. The tokenizer must outlive this object.
  TokenIndex(const Tokenizer& tokenizer, std::vector<Token> end_tokens, std::span<const Token> unwanted);

  const Tokenizer& tokenizer() const { return *tokenizer_; }
  bool is_end(Token token) const;
  // A cache that the caller keeps between calls. For each set of characters in a grammar, it holds the plain tokens
  // that consist of them.
  using Memo = std::map<const CharSet*, TokenMask>;
  TokenMask allowed_from(Automaton::State state, Automaton& automaton, Memo& memo) const;

 private:
  // A node of a trie. The nodes are stored in depth-first order.
  struct Node {
    std::uint8_t byte;
    bool has_token;
    std::uint16_t depth;
    std::uint32_t end;  // the index just past its subtree
    Token token;
  };

  std::vector<Node> make_trie(std::vector<Token> tokens);
  const TokenMask& made_of(const CharSet& chars, Memo& memo) const;
  void walk(std::span<const Node> trie, Automaton::State state, Automaton& automaton, TokenMask& mask) const;

  const Tokenizer* tokenizer_;
  std::vector<Token> end_tokens_;
  std::vector<Node> plain_trie_, other_trie_;
  std::array<TokenMask, 1 + kLongestPlainRun> plain_up_to_;  // the plain tokens of at most [i] characters
  size_t longest_token_ = 0;
};

}  // namespace qwick::grammar
