#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "qwick/error.h"
#include "qwick/types.h"

namespace qwick {

struct ModelOptions {
  // A hub name, a folder, the config.json in a folder, or a .gguf file. Empty means the default model.
  std::string model;
  std::optional<Quantization> quantization;  // q4 if unset; a GGUF runs as it is
  std::string backend = "auto";              // "auto", "cpu" or "reference"
  int threads = 0;                           // 0: OMP_NUM_THREADS, else what the machine and its cgroup allow
  std::uint64_t memory_bytes = 0;            // 0: what the machine and its cgroup have free
  int context = 0;                           // in tokens; 0: the model's own, or as much of it as fits in memory
  std::optional<float> yarn;                 // stretches the context by this factor, from 1 to 64
  ProgressHandler on_progress;
};

// What is left unset takes the value that the model's authors recommend for the mode in use.
struct GenerateOptions {
  std::optional<float> temperature;  // 0 always picks the likeliest token
  std::optional<int> top_k;          // 0 or -1: no limit
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;  // on tokens of the prompt and the reply
  std::optional<float> presence_penalty;    // on tokens of the reply
  std::optional<float> frequency_penalty;   // on tokens of the reply
  std::optional<std::uint64_t> seed;        // a fresh one if unset
  std::optional<int> max_tokens;            // until the context is full if unset
  std::optional<bool> think;                // the template's own default if unset
  std::vector<std::string> stop;            // ends the answer (not the thoughts), and is left out of it
  std::vector<Token> stop_token_ids;
  bool ignore_eos = false;
  bool use_cache = true;  // false: neither reuse earlier work nor keep this request's

  std::function<void(const Delta&)> on_delta;  // runs on the calling thread
  const std::atomic<bool>* cancel = nullptr;   // polled; a signal handler may set it
};

enum class FinishReason { kStop, kLength, kCancelled };

struct Timings {
  int cached_tokens = 0;       // prompt tokens that were not computed again
  double prefill_seconds = 0;  // up to the first token
  double decode_seconds = 0;   // from the first token to the last
};

struct Reply {
  std::string text;
  std::string reasoning;
  std::vector<Token> prompt_token_ids;
  std::vector<Token> token_ids;  // with the token that ended the reply, if one did
  FinishReason finish_reason = FinishReason::kStop;
  Timings timings;
};

struct Logits {
  std::vector<float> values;  // a row of vocabulary_size for each token that was asked about
  int cached_tokens = 0;
};

struct ModelInfo {
  std::string name;          // of the model that was loaded, which for the default may be its stand-in
  std::string architecture;  // such as "qwen3_5"
  std::string weights;       // "q4", "q8", "bf16", "f32" or "gguf"
  std::string backend;       // "cpu" or "reference"
  std::string kernels;       // such as "avx2"
  int threads = 0;
  std::string threads_reason;  // why so many
  int context = 0;
  int vocabulary_size = 0;
  bool can_think = false;
  bool thinks_by_default = false;
  std::uint64_t weight_bytes = 0;
  std::uint64_t bytes_per_token = 0;  // weights that one decoding step reads
};

// A loaded model. Any number of threads may call it, and their requests share its steps.
class Model {
 public:
  // Downloads and converts the model if that has not been done before.
  explicit Model(const ModelOptions& options);
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  const ModelInfo& info() const;

  // The assistant's next turn, through the model's chat template.
  Reply chat(std::span<const Message> messages, const GenerateOptions& options = {});
  // Continues a raw prompt, in which special tokens keep their meaning.
  Reply complete(std::string_view prompt, const GenerateOptions& options = {});
  Reply complete(std::span<const Token> prompt, const GenerateOptions& options = {});

  // The logits that follow each of the last `count` tokens. To go through a long text in little memory, ask about ever
  // longer starts of it: the cache holds what has been computed.
  Logits logits(std::span<const Token> tokens, int count = 1, bool use_cache = true);

  std::vector<Token> tokenize(std::string_view text) const;
  std::string detokenize(std::span<const Token> tokens) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace qwick
