#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "qwick/model.h"

namespace qwick {

struct Evaluation {
  int windows = 0;
  int scored_tokens = 0;
  double perplexity = 0;
  // With a reference only.
  std::optional<double> reference_perplexity;
  std::optional<double> kl;    // the mean KL divergence from the reference, in nats
  std::optional<double> top1;  // the share of tokens at which both find the same one likeliest
};

struct EvaluationOptions {
  Model* reference = nullptr;  // must have the same vocabulary
  int window = 512;
  std::function<void(const Evaluation& so_far, int all_windows)> on_window;
};

// Cuts the text into whole windows and scores the second half of each, as llama.cpp does, so that the figures compare.
// A text shorter than a window is one window.
QWICK_API Evaluation evaluate(Model& model, std::string_view text, const EvaluationOptions& options = {});

}  // namespace qwick
