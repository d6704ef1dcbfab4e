#include "grammar/token_index.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace qwick::grammar {
namespace {

// Returns the text's number of characters, or 0 if it is not a plain run.
int plain_length(std::string_view text) {
  int length = 0;
  for (; !text.empty(); ++length) {
    const Utf8Step step = read_utf8(text);
    const auto holds_it = [&](CharRange range) {
      return range.first <= step.code_point && step.code_point <= range.last;
    };
    if (step.status != Utf8Step::kValid || std::ranges::none_of(kPlainChars, holds_it)) return 0;
    text.remove_prefix(step.length);
  }
  return length <= kLongestPlainRun ? length : 0;
}

}  // namespace

TokenIndex::TokenIndex(const Tokenizer& tokenizer, std::vector<Token> end_tokens, std::span<const Token> unwanted)
    : tokenizer_(&tokenizer), end_tokens_(std::move(end_tokens)) {
  plain_up_to_.fill(TokenMask(tokenizer.size()));
  std::vector<Token> plain, others;
  for (Token token = 0; token < tokenizer.size(); ++token) {
    const std::string_view bytes = tokenizer.bytes(token);
    const bool fits = !bytes.empty() && bytes.size() <= std::numeric_limits<std::uint16_t>::max();
    if (!fits || is_end(token) || std::ranges::count(unwanted, token) > 0) continue;
    const int length = plain_length(bytes);
    (length > 0 ? plain : others).push_back(token);
    for (int most = length; length > 0 && most <= kLongestPlainRun; ++most) plain_up_to_[most].allow(token);
  }
  plain_trie_ = make_trie(std::move(plain));
  other_trie_ = make_trie(std::move(others));
}

bool TokenIndex::is_end(Token token) const { return std::ranges::count(end_tokens_, token) > 0; }

std::vector<TokenIndex::Node> TokenIndex::make_trie(std::vector<Token> tokens) {
  std::ranges::sort(tokens, {}, [this](Token token) { return tokenizer_->bytes(token); });
  std::vector<Node> trie;
  std::vector<size_t> path;
  const auto back_up_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) trie[path.back()].end = trie.size();
  };
  std::string_view previous;
  for (const Token token : tokens) {
    const std::string_view bytes = tokenizer_->bytes(token);
    // A second token with the same bytes gets a node of its own.
    back_up_to(std::min<size_t>(std::ranges::mismatch(bytes, previous).in1 - bytes.begin(), bytes.size() - 1));
    for (size_t depth = path.size(); depth < bytes.size(); ++depth) {
      path.push_back(trie.size());
      trie.push_back({static_cast<std::uint8_t>(bytes[depth]), false, static_cast<std::uint16_t>(depth)});
    }
    trie.back().has_token = true;
    trie.back().token = token;
    previous = bytes;
    longest_token_ = std::max(longest_token_, bytes.size());
  }
  back_up_to(0);
  trie.shrink_to_fit();
  return trie;
}

void TokenIndex::walk(std::span<const Node> trie, Automaton::State state, Automaton& automaton, TokenMask& mask) const {
  std::vector<Automaton::State> path(longest_token_ + 1, state);
  for (size_t i = 0; i < trie.size();) {
    const Node& node = trie[i++];
    const Automaton::State next = automaton.next(path[node.depth], node.byte);
    path[node.depth + 1] = next;
    if (next == Automaton::kDead) {
      i = node.end;
    } else {
      mask.allow_if(node.has_token, node.token);
    }
  }
}

const TokenMask& TokenIndex::made_of(const CharSet& chars, Memo& memo) const {
  constexpr size_t kMostRemembered = 8;
  if (const auto known = memo.find(&chars); known != memo.end()) return known->second;
  Grammar runs;
  runs.finish(runs.text({Dfa::of_any_run(chars)}));
  Automaton automaton(runs);
  TokenMask mask(tokenizer_->size());
  walk(plain_trie_, automaton.start(), automaton, mask);
  if (memo.size() == kMostRemembered) memo.clear();
  return memo[&chars] = std::move(mask);
}

TokenMask TokenIndex::allowed_from(Automaton::State state, Automaton& automaton, Memo& memo) const {
  const PlainRun plain = automaton.plain_run(state);
  TokenMask mask = plain_up_to_[plain.is_exact ? plain.length : 0];
  if (!plain.is_exact) {
    walk(plain_trie_, state, automaton, mask);
  } else if (plain.length > 0 && plain.chars != nullptr) {
    mask &= made_of(*plain.chars, memo);
  }
  walk(other_trie_, state, automaton, mask);
  if (automaton.accepts(state)) {
    for (const Token token : end_tokens_) mask.allow(token);
  }
  return mask;
}

}  // namespace qwick::grammar
