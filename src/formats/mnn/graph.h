#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// The few kinds of operation in an MNN file that hold a model's weights and sizes. It knows nothing of models.
namespace qwick::mnn {

// Floats that the graph holds, or an offset and byte counts in the weight file.
struct Values {
  std::vector<float> held;
  std::vector<std::int64_t> external;
};

struct Constant {
  Values values;  // empty unless they are floats
};

struct Linear {
  int outputs = 0;
  int inputs = 0;                      // times the area of the kernel
  std::vector<std::int64_t> external;  // an offset, and the bytes of the weights, the scales and the biases
  int type = 0;                        // 1: codes; 3: f16
  int lowest_level = 0;                // where it is below 1, an offset belongs to that level and not to 0
  bool has_offsets = false;
  bool has_wide_shape = false;
  bool has_half_scales = false;
};

struct Norm {
  float epsilon = 0;
  Values weights, biases;
  bool is_rms = false;
};

struct Rope {
  std::optional<Norm> q_norm, k_norm;
};

struct DeltaRule {
  int key_heads = 0, value_heads = 0, key_dim = 0, value_dim = 0;
  std::vector<float> decay, decay_bias;  // if the exporter folded the gate in
};

struct Operation {
  std::string name;
  std::vector<std::int32_t> inputs, outputs;  // tensors, by number
  std::variant<std::monostate, Constant, Linear, Norm, Rope, DeltaRule> details;
};

// In the order in which they run.
std::vector<Operation> read_graph(const std::filesystem::path& path);

}  // namespace qwick::mnn
