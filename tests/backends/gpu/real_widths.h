#pragma once

#include "backends/gpu/open_gpu.h"
#include "formats/convert/random_model.h"
#include "formats/hf/config.h"

namespace qwick::test {

inline constexpr int kRealThreads = 8;
inline const std::vector<std::string> kRealConfigs = {"Qwen2.5-0.5B-Instruct", "Qwen3-4B", "Qwen3.5-0.8B",
                                                      "Qwen3.6-35B-A3B", "Qwen4-35B-A3B-assumed"};

// Makes two layers of a published model, one of each kind, with random weights and a small vocabulary.
inline ModelFile model_of_real_widths(const std::string& name, Quantization quantization) {
  ModelConfig config = parse_hf_config(Fields::read(data_path("configs") / (name + ".json")));
  config.layers = {config.layers[0], config.layers[3]};
  if (config.ngrams) {
    config.ngrams->layer = 1;
    config.ngrams->end_token = 0;
  }
  config.vocabulary_size = 5000;
  ThreadPool pool(kRealThreads);
  return make_random_model(config, quantization, pool, gpu_capabilities().formats());
}

}  // namespace qwick::test
