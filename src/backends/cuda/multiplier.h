#pragma once

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/queue.h"

namespace qwick::cuda {

// Up to so many tokens take the narrow kernels.
inline constexpr int kMostNarrowTokens = 64;

// Either floats or halves.
struct Input {
  FloatInput floats{};
  const Half* halves = nullptr;
  int stride = 0;
  int tokens = 0;

  bool is_wide() const { return tokens > kMostNarrowTokens; }
};

struct Product {
  Input input;
  // For experts, one part whose weight is as large in every way as any of theirs. The gate is the same.
  std::span<const ProductPart> parts;
  Epilogue epilogue = Epilogue::kStore;
  DeviceMatrix gate{};

  Experts experts{};
  int groups = 0, group_tokens = 0, visits_each = 1;
};

// Chooses a kernel and a grid for each product.
class Multiplier {
 public:
  explicit Multiplier(Queue& queue) : queue_(queue), halves_(queue) {}

  // Good for any number of products, until the next call.
  Input input_from(const FloatInput& floats, int tokens);
  // Some of the rows, which also go to `normed` if that is not null.
  Input input_from(const FloatInput& floats, const int* picked_rows, int tokens, float* normed);
  // How many tokens an expert's group may have for this input.
  static int group_tokens(const Input& input);

  void run(const Product& product);

 private:
  void run_narrow(const Product& product);
  void run_wide(const Product& product);

  Queue& queue_;
  Buffer halves_;
};

}  // namespace qwick::cuda
