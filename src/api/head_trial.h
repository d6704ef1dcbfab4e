#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "cache/prefix_cache.h"
#include "formats/head_file.h"
#include "models/decoder.h"
#include "text/tokenizer.h"

namespace qwick {

std::span<const std::string_view> trial_passages();

// Measures the two-stage head against the full one on a text, and can be interrupted between its short steps.
class HeadTrial {
 public:
  static constexpr int kPassageTokens = 128;  // the context that it needs

  static bool passes(const HeadRecall& recall);
  static std::uint64_t working_bytes(int vocabulary_size);

  explicit HeadTrial(int vocabulary_size) : vocabulary_size_(vocabulary_size) {}

  // Returns whether it has reached the end. Nothing else may be running.
  bool run(const Decoder& decoder, PrefixCache& cache, const Tokenizer& tokenizer,
           const std::function<bool()>& interrupted);
  HeadRecall recall() const;

 private:
  struct Tally {
    std::uint32_t positions = 0;
    std::uint32_t top_tokens = 0;
    double top_mass = 0;

    void add(std::span<const float> full, std::span<const float> two_stage);
  };

  bool read_passage(std::span<const Token> tokens, const Decoder& decoder, const Lease& lease,
                    const std::function<bool()>& interrupted);

  size_t vocabulary_size_;
  std::span<const std::string_view> passages_ = trial_passages();  // that are left
  Tally tally_;
};

}  // namespace qwick
