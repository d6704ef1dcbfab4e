#pragma once

#include <vector>

#include "backends/khronos/product.h"

namespace qwick::khronos {

// Rows that a product takes, and what has yet to be applied to them: an RMS norm, or the SiLU of gates.
struct Input {
  Range x;
  Range norm_weight;  // only if the matrix is no expert's
  float epsilon = 0;
  Range gates;
  bool has_row_for_each_assignment = false;
};

struct MlpWeights {
  const DeviceMatrix &gate, &up, &down;
};

// Records products, and before them the launches that prepare their inputs, with few barriers between them all.
class Multiplier {
 public:
  // `max_rows` is the largest step's, for which the scratch memory is taken.
  Multiplier(Recorder& recorder, Arena& scratch, const int& max_rows)
      : recorder_(recorder), scratch_(scratch), max_rows_(max_rows) {}

  // Returns whether a norm or a gate should be left to the launch that prepares an input. That saves a barrier, and
  // repeats some work, so it is only for short steps.
  bool fuses(const Tokens& tokens) const { return tokens.is_short_step && tuning().fusion != 0; }

  void multiply(const Input& input, const Product& product, const Tokens& tokens);
  // The products run beside each other.
  void project(const Input& input, std::span<const Product> products, const Tokens& tokens);
  void mlp(const Input& input, const MlpWeights& weights, Range result, int epilogue, const Tokens& tokens);

 private:
  // What a matrix needs done to its input.
  struct Form {
    bool is_rotated = false, is_integer = false, has_column_scales = false;

    bool needs_a_launch() const { return is_rotated || is_integer; }
    bool operator==(const Form&) const = default;
  };

  const Tuning& tuning() const { return recorder_.device().facts().tuning; }
  Form form_for(const DeviceMatrix& weight, const Tokens& tokens) const;
  Range take_rows(const Tokens& tokens, int width, bool only_in_short_steps);
  // Fills `operands_`, with one for each product. `share_rotation` says that rotated matrices have the same scales.
  void prepare_all(const Input& input, std::span<const Product> products, const Tokens& tokens, bool share_rotation);
  Operand prepare(const Input& input, const DeviceMatrix& weight, Form form, const Tokens& tokens);

  Recorder& recorder_;
  Arena& scratch_;
  const int& max_rows_;
  std::vector<Operand> operands_;
};

}  // namespace qwick::khronos
