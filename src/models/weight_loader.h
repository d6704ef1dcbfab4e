#pragma once

#include <string>
#include <utility>

#include "formats/model_file/model_file.h"
#include "ops/backend.h"

namespace qwick {

// Hands the tensors under one prefix, such as "layers.3.self_attn.", to a back end.
class WeightLoader {
 public:
  WeightLoader(const ModelFile& file, Backend& backend, std::string prefix = "")
      : file_(file), backend_(backend), prefix_(std::move(prefix)) {}

  WeightLoader within(const std::string& name) const { return {file_, backend_, prefix_ + name + "."}; }
  const ModelConfig& config() const { return file_.config(); }

  Matrix matrix(const std::string& name) const { return backend_.add_matrix(file_.matrix(prefix_ + name + ".weight")); }
  Vector vector(const std::string& name) const { return backend_.add_vector(file_.vector(prefix_ + name)); }
  Norm norm(const std::string& name) const { return {vector(name + ".weight"), config().norm_epsilon}; }

 private:
  const ModelFile& file_;
  Backend& backend_;
  std::string prefix_;
};

}  // namespace qwick
