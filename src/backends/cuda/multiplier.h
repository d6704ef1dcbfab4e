#pragma once

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/queue.h"

namespace qwick::cuda {

// Products of up to this many tokens take the narrow kernels.
inline constexpr int kMostNarrowTokens = 64;

struct Input {
  FloatInput floats{};
  int tokens = 0;
  const int* rows = nullptr;  // on the GPU: the row of each token, or of each token-expert pair; null for all in order

  bool is_wide() const { return tokens > kMostNarrowTokens; }
};

struct Product {
  Input input;
  // A product over experts has one part, whose weight is at least as large in every dimension as any expert's. The same
  // holds for `gate`.
  std::span<const ProductPart> parts;
  Epilogue epilogue = Epilogue::kStore;
  DeviceMatrix gate{};
  bool gates_match = true;  // as DeviceMlp::gate_matches()

  Experts experts{};
  int groups = 0, group_tokens = 0, assignments_each = 1;
  bool follows_routing = true;  // The kernel just before this product writes the groups.
};

// Chooses a kernel and a grid for each product.
class Multiplier {
 public:
  explicit Multiplier(Queue& queue) : queue_(queue), halves_(queue), gains_(queue) {}

  // Returns how many tokens an expert's group may have for this input.
  static int group_tokens(const Input& input);

  void run(const Product& product);

 private:
  void add_preparation(const Product& product, ProductArguments& arguments);
  void run_narrow(const Product& product);
  void run_wide(const Product& product);

  Queue& queue_;
  Buffer halves_, gains_;
};

}  // namespace qwick::cuda
