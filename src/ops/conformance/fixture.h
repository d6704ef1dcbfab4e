#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <utility>
#include <vector>

#include "ops/conformance/random_tensors.h"

namespace qwick {

// Two sequences with interleaved pages, stepped through a back end while their results are collected.
class Fixture : public RandomTensors {
 public:
  using Floats = std::vector<float>;
  static constexpr int kMaxRows = 320;

  explicit Fixture(Backend& backend, const MixerShapes& shapes = {}) : RandomTensors(backend), backend_(backend) {
    constexpr int kPagesEach = pages_for(kMaxRows);
    backend.configure(shapes, kMaxRows);
    backend.allocate_cache(2 * kPagesEach, 2);
    for (PageId page = 2 * kPagesEach - 1; page >= 0; --page) pages_[page % 2].push_back(page);
  }

  // input() makes rows that each step fills afresh, from `fill` or else at random. output() makes rows that are
  // collected after each step, and residual() makes rows that are both.
  Rows input(int width, std::function<float(int column)> fill = nullptr) {
    if (!fill) fill = [this](int /*column*/) { return uniform(-1.7F, 1.7F); };
    return inputs_.emplace_back(Port{backend_.add_rows(width), width, std::move(fill)}).rows;
  }
  Rows output(int width) { return outputs_.emplace_back(Port{backend_.add_rows(width), width}).rows; }
  Rows residual(int width, float size) {
    input(width, [this, size](int /*column*/) { return uniform(-size, size); });
    return outputs_.emplace_back(inputs_.back()).rows;
  }

  Batch& batch() { return batch_; }
  Floats& results() { return results_; }

  void restart() { past_ = {}; }

  void prepare_step(std::array<int, 2> lengths) {
    batch_.clear();
    for (int sequence = 0; sequence < 2; ++sequence) {
      if (lengths[sequence] == 0) continue;
      std::vector<Token> tokens(lengths[sequence]);
      for (Token& token : tokens) token = static_cast<Token>(uniform(0, 32));
      batch_.add_text(tokens, past_[sequence], pages_[sequence], sequence);
      past_[sequence] += lengths[sequence];
    }
    for (Position& position : batch_.positions) position = {position[0], position[0] / 2, position[0] % 7};
  }

  void run_step(const std::function<void()>& operation) {
    for (const Port& port : inputs_) {
      Floats values(static_cast<size_t>(batch_.rows()) * port.width);
      for (size_t i = 0; i < values.size(); ++i) values[i] = port.fill(static_cast<int>(i % port.width));
      backend_.upload(values, port.rows);
    }
    backend_.begin(batch_);
    operation();
    backend_.finish();
    for (const Port& port : outputs_) {
      const size_t start = results_.size();
      results_.resize(start + static_cast<size_t>(batch_.rows()) * port.width);
      backend_.download(port.rows, std::span(results_).subspan(start));
    }
  }

  Floats run(std::initializer_list<std::array<int, 2>> steps, const std::function<void()>& operation) {
    for (const auto& lengths : steps) {
      prepare_step(lengths);
      run_step(operation);
    }
    return results_;
  }

  // Runs rounds in which all rows but each sequence's first are drafts, of which `accepted_each_time` are accepted. The
  // last step has no rows and only commits drafts.
  void run_drafts(std::array<int, 2> accepted_each_time, const std::function<void()>& operation) {
    std::array<int, 2> accepted{};
    for (const std::array lengths : {std::array{4, 2}, {5, 3}, {0, 0}}) {
      prepare_step(lengths);
      for (int i = 0; i < 2; ++i) {
        if (lengths[i] == 0) batch_.add_text({}, past_[i], pages_[i], i);
        Batch::Sequence& sequence = batch_.sequences[i];
        sequence.accepted_drafts = std::exchange(accepted[i], accepted_each_time[i]);
        sequence.drafts = std::max(lengths[i] - 1, 0);
        if (lengths[i] > 0) past_[i] -= sequence.drafts - accepted[i];
      }
      run_step(operation);
    }
  }

  // Kernels are specialised by the number of tokens.
  Floats run_all_sizes(const std::function<void()>& operation) {
    return run({{1, 0}, {1, 1}, {3, 0}, {2, 2}, {5, 0}, {6, 1}, {8, 0}, {9, 0}, {7, 3}, {30, 5}, {64, 1}}, operation);
  }

 private:
  struct Port {
    Rows rows;
    int width;
    std::function<float(int column)> fill;
  };

  Backend& backend_;
  std::array<std::vector<PageId>, 2> pages_;
  std::array<int, 2> past_{};
  std::vector<Port> inputs_, outputs_;
  Batch batch_;
  Floats results_;
};

}  // namespace qwick
