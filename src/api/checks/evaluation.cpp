#include "qwick/evaluation.h"

#include <algorithm>
#include <cmath>

#include "api/checks/logit_rows.h"
#include "base/error.h"

namespace qwick {
namespace {

constexpr int kSmallestWindow = 4;
constexpr int kRowsAtOnce = 32;  // a row of logits is up to a megabyte

class Distribution {
 public:
  explicit Distribution(std::span<const float> logits) : logits_(logits), likeliest_(likeliest_of(logits)) {
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - logits[likeliest_]);
    log_total_ = logits[likeliest_] + std::log(total);
    if (!std::isfinite(log_total_)) {
      fail(ErrorKind::kBadModel, "the model's output is not a number, so its weights are damaged; get the file again");
    }
  }

  Token likeliest() const { return likeliest_; }
  double log_probability(size_t token) const { return logits_[token] - log_total_; }

  double divergence_of(const Distribution& other) const {
    double sum = 0;
    for (size_t token = 0; token < logits_.size(); ++token) {
      const double own = log_probability(token);
      sum += std::exp(static_cast<float>(own)) * (own - other.log_probability(token));
    }
    return sum;
  }

 private:
  std::span<const float> logits_;
  Token likeliest_;
  double log_total_;
};

class Scorer {
 public:
  Scorer(Model& model, Model* reference) : model_(model), reference_(reference) {}

  void add_window(std::span<const Token> tokens) {
    ++windows_;
    const int last = static_cast<int>(tokens.size()) - 1;  // The last token has no next token to score.
    for (int first = (last + 1) / 2; first < last; first += kRowsAtOnce) {
      const int count = std::min(kRowsAtOnce, last - first);
      add_rows(tokens.first(first + count), tokens.subspan(first + 1, count));
    }
  }

  Evaluation result() const {
    Evaluation result = {.windows = windows_, .scored_tokens = tokens_, .perplexity = std::exp(surprise_ / tokens_)};
    if (reference_ == nullptr) return result;
    result.reference_perplexity = std::exp(reference_surprise_ / tokens_);
    result.kl = divergence_ / tokens_;
    result.top1 = static_cast<double>(agreements_) / tokens_;
    return result;
  }

 private:
  void add_rows(std::span<const Token> context, std::span<const Token> following) {
    const int count = static_cast<int>(following.size());
    const LogitRows rows(model_, context, count);
    std::optional<LogitRows> reference_rows;
    if (reference_ != nullptr) reference_rows.emplace(*reference_, context, count);
    for (int row = 0; row < count; ++row, ++tokens_) {
      const Distribution ours(rows[row]);
      surprise_ -= ours.log_probability(following[row]);
      if (!reference_rows) continue;
      const Distribution theirs((*reference_rows)[row]);
      reference_surprise_ -= theirs.log_probability(following[row]);
      divergence_ += theirs.divergence_of(ours);
      agreements_ += ours.likeliest() == theirs.likeliest() ? 1 : 0;
    }
  }

  Model& model_;
  Model* reference_;
  int windows_ = 0, tokens_ = 0, agreements_ = 0;
  double surprise_ = 0, reference_surprise_ = 0, divergence_ = 0;
};

void check_window(int window, const Model& model) {
  if (window <= model.info().context) return;
  fail(ErrorKind::kContextOverflow, "a window of {} tokens does not fit the context of {}, which is {}", window,
       model.info().name, model.info().context);
}

}  // namespace

Evaluation evaluate(Model& model, std::string_view text, const EvaluationOptions& options) {
  const std::vector<Token> tokens = model.tokenize(text);
  const int window = static_cast<int>(std::min<std::ptrdiff_t>(options.window, std::ssize(tokens)));
  if (window < kSmallestWindow) {
    fail(ErrorKind::kInvalidArgument, "the text has {} tokens and a window {}, and each needs at least {}",
         tokens.size(), options.window, kSmallestWindow);
  }
  check_window(window, model);
  if (const Model* reference = options.reference) {
    check_window(window, *reference);
    if (reference->info().vocabulary_size != model.info().vocabulary_size || reference->tokenize(text) != tokens) {
      fail(ErrorKind::kInvalidArgument, "{} and {} have different vocabularies, so their predictions do not compare",
           model.info().name, reference->info().name);
    }
  }

  Scorer scorer(model, options.reference);
  const size_t windows = tokens.size() / window;
  for (size_t index = 0; index < windows; ++index) {
    scorer.add_window(std::span(tokens).subspan(index * window, window));
    if (options.on_window) options.on_window(scorer.result(), static_cast<int>(windows));
  }
  return scorer.result();
}

}  // namespace qwick
