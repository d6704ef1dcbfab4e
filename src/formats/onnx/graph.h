#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "formats/reading/stored_tensor.h"

// The nodes and the stored tensors of an ONNX file. It knows nothing of models.
namespace qwick::onnx {

struct Node {
  std::string name, operation;
  std::vector<std::string> inputs, outputs;
  std::map<std::string, double> numbers;  // those attributes that are one number

  const std::string& input(size_t index) const;  // empty if it is left out
};

struct Graph {
  std::vector<Node> nodes;
  // A tensor's type is a float type's name, "U8", "I4", or ONNX's type number. Its offset and size have been checked.
  std::map<std::string, StoredTensor> tensors;
};

// Tensors may lie in other files of the same folder.
Graph read_graph(const std::filesystem::path& path);

}  // namespace qwick::onnx
