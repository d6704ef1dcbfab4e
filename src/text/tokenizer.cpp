#include "text/tokenizer.h"

#include <bitset>
#include <functional>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/strings/utf8.h"
#include "text/bpe.h"
#include "text/detokenizer.h"
#include "text/nfc.h"
#include "text/splitter.h"

namespace qwick {

using Kind = Vocabulary::Kind;

struct Tokenizer::Tables {
  explicit Tables(Vocabulary vocabulary)
      : bpe(vocabulary),
        splitters(vocabulary.split_patterns.begin(), vocabulary.split_patterns.end()),
        nfc(vocabulary.nfc),
        tokens(std::move(vocabulary.tokens)),
        kinds(std::move(vocabulary.kinds)) {
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (kinds[id] != Kind::kAdded && kinds[id] != Kind::kSpecial) continue;
      const std::string_view text = tokens[id];
      // Cutting such a token out would leave broken characters for the splitters.
      if (text.empty() || find_invalid_utf8(text) != std::string_view::npos) {
        fail(ErrorKind::kBadModel, "the added token {} is empty or not valid UTF-8", id);
      }
      added.emplace(text, static_cast<Token>(id));
      added_lengths.insert(text.size());
      added_first_bytes.set(static_cast<unsigned char>(text[0]));
    }
  }

  // The longest added token that starts at the offset and that its bytes are trusted to spell.
  std::optional<Token> match_added(const MarkedText& text, size_t offset) const {
    if (!added_first_bytes[static_cast<unsigned char>(text.view()[offset])]) return std::nullopt;
    for (const size_t length : added_lengths) {
      if (length > text.size() - offset) continue;
      const auto entry = added.find(text.view().substr(offset, length));
      if (entry == added.end()) continue;
      const Origin least_trusted = kinds[entry->second] == Kind::kSpecial ? Origin::kTemplate : Origin::kMessage;
      if (text.origin(offset, length) <= least_trusted) return entry->second;
    }
    return std::nullopt;
  }

  void encode_plain(std::string_view text, std::vector<Token>& out) const {
    if (text.empty()) return;
    const std::string normalized = nfc ? to_nfc(text) : std::string();
    std::vector<std::string_view> words = {nfc ? normalized : text};
    for (const Splitter& splitter : splitters) words = splitter.split(words);
    bpe.encode(words, out);
  }

  Bpe bpe;
  std::vector<Splitter> splitters;
  bool nfc;
  std::vector<std::string> tokens;
  std::vector<Kind> kinds;
  std::unordered_map<std::string_view, Token> added;
  std::set<size_t, std::greater<>> added_lengths;
  std::bitset<256> added_first_bytes;
};

Tokenizer::Tokenizer(Vocabulary vocabulary) {
  QWICK_ASSERT(vocabulary.kinds.size() == vocabulary.tokens.size());
  tables_ = std::make_unique<const Tables>(std::move(vocabulary));
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

int Tokenizer::size() const { return static_cast<int>(tables_->tokens.size()); }

std::optional<Token> Tokenizer::find_added(std::string_view text) const {
  const auto entry = tables_->added.find(text);
  if (entry == tables_->added.end()) return std::nullopt;
  return entry->second;
}

std::vector<Token> Tokenizer::encode(std::string_view text) const { return encode(MarkedText(text)); }

std::vector<Token> Tokenizer::encode(const MarkedText& text) const {
  if (const size_t bad = find_invalid_utf8(text.view()); bad != std::string_view::npos) {
    fail(ErrorKind::kInvalidArgument, "the text is not valid UTF-8 at byte {}", bad);
  }
  std::vector<Token> out;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    if (const std::optional<Token> added = tables_->match_added(text, at)) {
      tables_->encode_plain(text.view().substr(done, at - done), out);
      out.push_back(*added);
      at += tables_->tokens[*added].size();
      done = at;
    } else {
      ++at;
    }
  }
  tables_->encode_plain(text.view().substr(done), out);
  return out;
}

std::string_view Tokenizer::bytes(Token token, SpecialTokens special) const {
  if (token < 0 || token >= size()) return {};
  if (tables_->kinds[token] == Kind::kSpecial && special == SpecialTokens::kHide) return {};
  return tables_->tokens[token];
}

std::string Tokenizer::decode(std::span<const Token> tokens, SpecialTokens special) const {
  Detokenizer detokenizer(*this, special);
  std::string text;
  for (const Token token : tokens) text += detokenizer.push(token);
  return text + detokenizer.finish();
}

}  // namespace qwick
