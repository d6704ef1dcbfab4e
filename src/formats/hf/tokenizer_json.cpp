#include "formats/hf/tokenizer_json.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json/json.h"
#include "base/os/file.h"
#include "base/strings/text_file.h"
#include "formats/reading/byte_alphabet.h"

namespace qwick {
namespace {

using Kind = Vocabulary::Kind;
using SpelledMerge = std::pair<std::string_view, std::string_view>;

constexpr std::uint64_t kMaxFileBytes = 64 << 20;
constexpr std::uint64_t kMaxTokens = 1 << 20;

// A value with its place in the file, for errors. A missing member reads as null.
class Field {
 public:
  Field(const Json& value, std::string_view file, std::string name)
      : value_(&value), file_(file), name_(std::move(name)) {}

  Field operator[](const std::string& key) const {
    static const Json null;
    const auto member = object().find(key);
    return {member == object().end() ? null : member->second, file_, name_.empty() ? key : name_ + "." + key};
  }
  Field item(size_t index) const { return {array()[index], file_, fmt::format("{}[{}]", name_, index)}; }

  bool is_null() const { return value_->is_null(); }
  const Json::object_t& object() const {
    if (!value_->is_object()) damaged("must be an object");
    return value_->get_ref<const Json::object_t&>();
  }
  const Json::array_t& array() const {
    if (!value_->is_array()) damaged("must be a list");
    return value_->get_ref<const Json::array_t&>();
  }
  const std::string& string() const {
    if (!value_->is_string()) damaged("must be a string");
    return value_->get_ref<const std::string&>();
  }
  bool flag(bool if_missing) const {
    if (is_null()) return if_missing;
    if (!value_->is_boolean()) damaged("must be true or false");
    return value_->get<bool>();
  }
  size_t id() const {
    if (!is_id(*value_)) damaged(fmt::format("must be a token id from 0 to {}", kMaxTokens - 1));
    return value_->get<size_t>();
  }
  static bool is_id(const Json& value) { return value.is_number_unsigned() && value.get<std::uint64_t>() < kMaxTokens; }

  // Refuses a setting that is switched on. It is for settings that have no effect when they are off.
  void require_unset() const {
    const bool is_zero = value_->is_number() && value_->get<double>() == 0;
    const bool is_false = value_->is_boolean() && !value_->get<bool>();
    if (!(is_null() || is_zero || is_false || (value_->is_string() && string().empty()))) unsupported();
  }

  [[noreturn]] void damaged(std::string_view problem) const {
    fail(ErrorKind::kBadModel, "{}: {} {}", file_, name_.empty() ? "the top level" : name_, problem);
  }
  [[noreturn]] void unsupported() const {
    fail(ErrorKind::kUnsupported, "{}: {} is {}, which qwick's byte-level BPE does not support", file_, name_,
         value_->dump());
  }

 private:
  const Json* value_;
  std::string_view file_;
  std::string name_;
};

// The steps of a stage, with any "Sequence" flattened.
std::vector<Field> steps_of(const Field& stage, const std::string& list_key) {
  if (stage.is_null()) return {};
  if (stage["type"].string() != "Sequence") return {stage};
  std::vector<Field> steps;
  const Field list = stage[list_key];
  for (size_t i = 0; i < list.array().size(); ++i) {
    for (Field& step : steps_of(list.item(i), list_key)) steps.push_back(std::move(step));
  }
  return steps;
}

bool read_nfc(const Field& normalizer) {
  const std::vector<Field> steps = steps_of(normalizer, "normalizers");
  for (const Field& step : steps) {
    if (step["type"].string() != "NFC") step["type"].unsupported();
  }
  return !steps.empty();
}

std::string read_split(const Field& split) {
  if (split["behavior"].string() != "Isolated") split["behavior"].unsupported();
  split["invert"].require_unset();
  split["pattern"]["String"].require_unset();
  return split["pattern"]["Regex"].string();
}

std::vector<std::string> read_split_patterns(const Field& pre_tokenizer) {
  std::vector<std::string> patterns;
  bool is_bytes = false;
  for (const Field& step : steps_of(pre_tokenizer, "pretokenizers")) {
    // A step after ByteLevel would see the byte alphabet and not the text.
    if (is_bytes) step.unsupported();
    const std::string& type = step["type"].string();
    if (type == "Split") {
      patterns.push_back(read_split(step));
    } else if (type == "Digits") {
      patterns.emplace_back(step["individual_digits"].flag(false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "ByteLevel") {
      step["add_prefix_space"].require_unset();
      if (step["use_regex"].flag(true)) patterns.emplace_back(kGpt2SplitPattern);
      is_bytes = true;
    } else {
      step["type"].unsupported();
    }
  }
  if (!is_bytes) pre_tokenizer.unsupported();
  return patterns;
}

void require_no_extra_tokens(const Field& post_processor) {
  for (const Field& step : steps_of(post_processor, "processors")) {
    const std::string& type = step["type"].string();
    if (type == "TemplateProcessing") {
      const Field single = step["single"];
      if (single.array().size() != 1 || single.item(0)["Sequence"].is_null()) single.unsupported();
    } else if (type != "ByteLevel") {
      step["type"].unsupported();
    }
  }
}

void require_plain_bpe(const Field& model) {
  if (!model["type"].is_null() && model["type"].string() != "BPE") model["type"].unsupported();
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges"}) {
    model[key].require_unset();
  }
  // These two apply only to a byte that has no token, which is otherwise dropped.
  const Json::object_t& vocab = model["vocab"].object();
  for (int byte = 0; byte < 256; ++byte) {
    if (vocab.contains(spell_bytes(std::string(1, static_cast<char>(byte))))) continue;
    model["unk_token"].require_unset();
    model["byte_fallback"].require_unset();
  }
}

struct SpelledTokens {
  std::vector<std::string> tokens;
  std::vector<Kind> kinds;

  // Returns false if another token has the id. An added token may repeat an entry of the vocabulary.
  bool place(size_t id, const std::string& token, Kind kind) {
    if (id >= tokens.size()) {
      tokens.resize(id + 1);
      kinds.resize(id + 1, Kind::kUnused);
    }
    if (kinds[id] != Kind::kUnused && tokens[id] != token) return false;
    tokens[id] = token;
    kinds[id] = kind;
    return true;
  }
};

void read_vocab(const Field& vocab, SpelledTokens& spelled) {
  if (vocab.object().empty()) vocab.damaged("is empty");
  for (const auto& [token, value] : vocab.object()) {
    const size_t id = Field::is_id(value) ? value.get<size_t>() : vocab[token].id();
    if (!spelled.place(id, token, Kind::kNormal)) vocab[token].damaged(fmt::format("repeats the id {}", id));
  }
}

void read_added_tokens(const Field& list, bool nfc, SpelledTokens& spelled) {
  if (list.is_null()) return;
  for (size_t i = 0; i < list.array().size(); ++i) {
    const Field added = list.item(i);
    for (const char* key : {"single_word", "lstrip", "rstrip"}) added[key].require_unset();
    if (nfc) added["normalized"].require_unset();
    const Kind kind = added["special"].flag(false) ? Kind::kSpecial : Kind::kAdded;
    if (!spelled.place(added["id"].id(), added["content"].string(), kind)) {
      added["id"].damaged("is the id of another token");
    }
  }
}

std::vector<SpelledMerge> read_merges(const Field& list) {
  std::vector<SpelledMerge> merges;
  for (const Json& merge : list.array()) {
    if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
      merges.emplace_back(merge[0].get_ref<const std::string&>(), merge[1].get_ref<const std::string&>());
      continue;
    }
    const std::string_view both = merge.is_string() ? merge.get_ref<const std::string&>() : std::string_view();
    const size_t space = both.find(' ');
    if (space == std::string_view::npos) list.item(merges.size()).damaged(R"(must be "a b" or ["a", "b"])");
    merges.emplace_back(both.substr(0, space), both.substr(space + 1));
  }
  return merges;
}

}  // namespace

Vocabulary read_tokenizer_json(const std::filesystem::path& path) {
  const std::string file = path.string();
  const Json json = parse_json(read_text_file(path, kMaxFileBytes), file, ErrorKind::kBadModel);
  const Field root(json, file, "");

  // "truncation" and "padding" are left over from training, and transformers overrides both on every call.
  const Field model = root["model"];
  require_plain_bpe(model);
  require_no_extra_tokens(root["post_processor"]);
  const bool nfc = read_nfc(root["normalizer"]);
  std::vector<std::string> patterns = read_split_patterns(root["pre_tokenizer"]);

  SpelledTokens spelled;
  read_vocab(model["vocab"], spelled);
  read_added_tokens(root["added_tokens"], nfc, spelled);
  Vocabulary vocabulary =
      make_vocabulary(std::move(spelled.tokens), std::move(spelled.kinds), read_merges(model["merges"]), file);
  vocabulary.split_patterns = std::move(patterns);
  vocabulary.nfc = nfc;
  return vocabulary;
}

}  // namespace qwick
