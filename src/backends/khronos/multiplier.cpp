#include "backends/khronos/multiplier.h"

#include <algorithm>
#include <utility>

namespace qwick::khronos {

void Multiplier::multiply(const Input& input, const Product& product, const Tokens& tokens) {
  prepare_all(input, {&product, 1}, tokens, /*share_rotation=*/false);
  const int splits = tokens.is_short_step ? choose_splits(tuning(), *product.weight) : 1;
  if (splits > 1) {
    launch_split_product(recorder_, scratch_, operands_[0], product, tokens, splits);
  } else {
    launch_product(recorder_, operands_[0], product, tokens);
  }
}

void Multiplier::project(const Input& input, std::span<const Product> products, const Tokens& tokens) {
  prepare_all(input, products, tokens, /*share_rotation=*/false);
  for (size_t i = 0; i < products.size(); ++i) {
    if (i > 0) recorder_.overlap();
    launch_product(recorder_, operands_[i], products[i], tokens);
  }
}

void Multiplier::mlp(const Input& input, const MlpWeights& weights, Range result, int epilogue, const Tokens& tokens) {
  const int width = weights.down[0].columns;
  Input hidden = {.x = take_rows(tokens, width, /*only_in_short_steps=*/false), .has_row_for_each_assignment = true};
  // If the down product's input needs a launch anyway, that applies the gate, and the first two products can overlap.
  const bool defers_gate = fuses(tokens) && form_for(weights.down, tokens).needs_a_launch();
  if (defers_gate) hidden.gates = take_rows(tokens, width, /*only_in_short_steps=*/true);
  const std::array<Product, 2> products = {
      Product{.result = defers_gate ? hidden.gates : hidden.x, .weight = &weights.gate},
      Product{.result = hidden.x, .epilogue = defers_gate ? kStore : kGate, .weight = &weights.up}};
  prepare_all(input, products, tokens, /*share_rotation=*/true);
  launch_product(recorder_, operands_[0], products[0], tokens);
  if (defers_gate) recorder_.overlap();
  launch_product(recorder_, operands_[1], products[1], tokens);
  multiply(hidden, {.result = result, .epilogue = epilogue, .weight = &weights.down}, tokens);
}

Multiplier::Form Multiplier::form_for(const DeviceMatrix& weight, const Tokens& tokens) const {
  const auto has_floats = [](const MatrixPiece& piece) { return is_float(piece.format); };
  const auto has_scales = [](const MatrixPiece& piece) { return piece.column_scales.size > 0; };
  return {.is_rotated = is_rotated(weight[0].format),
          .is_integer = tokens.is_short_step && tuning().integer_dot != 0 && std::ranges::none_of(weight, has_floats),
          .has_column_scales = std::ranges::any_of(weight, has_scales)};
}

Range Multiplier::take_rows(const Tokens& tokens, int width, bool only_in_short_steps) {
  const int rows = std::max(tokens.count, only_in_short_steps ? std::min(max_rows_, kMostNarrowRows) : max_rows_);
  return scratch_.take<float>(rows, static_cast<size_t>(tokens.experts.assignments_per_token) * width);
}

void Multiplier::prepare_all(const Input& input, std::span<const Product> products, const Tokens& tokens,
                             bool share_rotation) {
  const bool is_pending = input.norm_weight.size > 0 || input.gates.size > 0;
  operands_.clear();
  for (bool has_launched = false; const Product& product : products) {
    const Form form = form_for(*product.weight, tokens);
    const std::span earlier = products.first(operands_.size());
    const auto alike =
        std::ranges::find(earlier, form, [&](const Product& each) { return form_for(*each.weight, tokens); });
    if (!is_pending && !form.needs_a_launch()) {
      operands_.push_back({input.x, input.has_row_for_each_assignment});
    } else if (alike != earlier.end() && (!form.has_column_scales || (form.is_rotated && share_rotation))) {
      operands_.push_back(operands_[alike - earlier.begin()]);
    } else {
      if (std::exchange(has_launched, true)) recorder_.overlap();
      operands_.push_back(prepare(input, *product.weight, form, tokens));
    }
  }
}

Operand Multiplier::prepare(const Input& input, const DeviceMatrix& weight, Form form, const Tokens& tokens) {
  const ExpertJobs& jobs = tokens.experts;
  const Range result = take_rows(tokens, weight[0].columns, /*only_in_short_steps=*/!form.is_rotated);
  const Variant variant = {
      .lanes = tuning().subgroup_size, .is_rotated = form.is_rotated, .is_integer = form.is_integer};
  // The pieces of one matrix have the same scales, and those of experts have their own.
  for (const MatrixPiece& piece : std::span(weight).first(weight[0].experts > 0 ? weight.size() : 1)) {
    recorder_.launch(
        {"prepare_input", variant},
        {divide_up(piece.columns, kPreparedColumns), piece.experts > 0 ? jobs.count : tokens.count, 1},
        {input.x, input.norm_weight, input.gates, piece.column_scales, jobs.jobs, jobs.order, result},
        InputArguments{.columns = piece.columns,
                       .tokens = tokens.count,
                       .has_norm = input.norm_weight.size > 0,
                       .has_gates = input.gates.size > 0,
                       .has_column_scales = piece.column_scales.size > 0,
                       .first_expert = piece.first_expert,
                       .experts = piece.experts,
                       .assignments_per_input = input.has_row_for_each_assignment ? 1 : jobs.assignments_per_token,
                       .is_sorted = jobs.order.size > 0,
                       .epsilon = input.epsilon});
  }
  return {.x = result, .has_row_for_each_assignment = true, .is_scaled = true, .is_integer = form.is_integer};
}

}  // namespace qwick::khronos
