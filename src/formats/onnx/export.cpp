#include "formats/onnx/export.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/os/folders.h"
#include "base/os/paths.h"
#include "formats/hf/config.h"
#include "formats/hf/task.h"
#include "formats/model/architecture.h"
#include "formats/reading/exports.h"
#include "formats/reading/reply_defaults.h"
#include "formats/reading/source_files.h"

namespace qwick::onnx {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGenaiConfig = "genai_config.json";

bool holds_integers(const Port& port) { return port.type == ElementType::kInt32 || port.type == ElementType::kInt64; }
bool holds_floats(const Port& port) {
  return port.type == ElementType::kF32 || port.type == ElementType::kF16 || port.type == ElementType::kBf16;
}

const Port* find_port(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found != ports.end() ? &*found : nullptr;
}

class ExportReader {
 public:
  explicit ExportReader(const fs::path& graph)
      : folder_(graph.parent_path()),
        genai_(Fields::read_if_present(folder_ / kGenaiConfig)),
        model_(genai_.object("model")),
        decoder_(model_.object("decoder")),
        graph_(read_graph(graph)),
        result_{.graph = graph, .files = graph_.files} {
    // Repositories on the hubs keep Optimum's graphs in a folder of their own.
    if (!is_genai() && folder_.filename() == "onnx" && !is_present(folder_ / "config.json"))
      folder_ = folder_.parent_path();
  }

  Export read() && {
    if (find_hf_task(folder_).task != Task::kGenerate) {
      fail(ErrorKind::kUnsupported,
           "{} is an embedder or a reranker, which qwick does not run on ONNX Runtime; pull the model that it was "
           "exported from",
           folder_);
    }
    const Fields top = is_genai() ? model_ : Fields::read(folder_ / "config.json");
    const Fields text = is_genai() ? decoder_ : text_fields(top);
    read_config(top, text);
    for (const Port& input : graph_.inputs) take_input(input);
    if (result_.tokens.name.empty()) lacks("the input input_ids");
    if (result_.keys_and_values.empty())
      lacks("inputs for past keys and values; export it with the task text-generation-with-past");
    take_logits(is_genai() ? top : text);
    read_hf_tokenizer(folder_, top, result_.description);
    if (is_genai()) read_genai_settings();
    return std::move(result_);
  }

 private:
  bool is_genai() const { return genai_.has("model"); }
  ModelConfig& config() { return result_.description.config; }
  std::string input_name(const std::string& usual) const { return decoder_.object("inputs").get_or(usual, usual); }

  [[noreturn]] void lacks(std::string_view what) const {
    fail(ErrorKind::kUnsupported, "{} lacks {}", result_.graph, what);
  }
  void require_form(const Port& port, bool is_known) const {
    if (is_known) return;
    fail(ErrorKind::kUnsupported, "{}: qwick does not know {} with ONNX's type {} and the shape [{}]", result_.graph,
         port.name, static_cast<int>(port.type), fmt::join(port.shape, ", "));
  }

  void read_config(const Fields& top, const Fields& text) {
    const Architecture& family = hf_architecture(top, is_genai() ? "type" : "model_type");
    config() = start_config(family, text.get_in_range("num_hidden_layers", 1, kMaxLayers), std::nullopt);
    config().hidden_size = text.get_in_range("hidden_size", 1, kMaxWidth);
    config().attention.heads = text.get_in_range("num_attention_heads", 1, kMaxHeads);
    config().attention.head_dim = text.find_in_range(is_genai() ? "head_size" : "head_dim", 1, kMaxHeadDim)
                                      .value_or(std::max(1, config().hidden_size / config().attention.heads));
    const int context = is_genai() ? top.get_in_range("context_length", 1, INT32_MAX)
                                   : text.get_in_range("max_position_embeddings", 1, INT32_MAX);
    config().context = std::min(context, kMaxContext);
  }

  void take_input(const Port& input) {
    const size_t rank = input.shape.size();
    const bool grows = rank >= 2 && input.shape.back() == Port::kVariable;
    if (input.name == input_name("input_ids")) {
      require_form(input, holds_integers(input) && rank == 2 && grows);
      result_.tokens = input;
    } else if (input.name == input_name("inputs_embeds")) {
      require_form(input, holds_floats(input) && rank == 3 && input.shape[1] == Port::kVariable);
      result_.tokens = input;
      read_embedding_graph();
    } else if (input.name == input_name("attention_mask")) {
      require_form(input, holds_integers(input) && rank == 2 && grows);
      result_.mask = input;
    } else if (input.name == input_name("position_ids")) {
      constexpr std::int64_t kAxes = 3, kMostAxes = 4;  // time, height and width, which for text are all equal
      require_form(input, holds_integers(input) && grows && (rank == 2 || (rank == 3 && input.shape[0] <= kMostAxes)));
      result_.positions = input;
      if (rank == 3 && input.shape[0] == Port::kVariable) result_.positions->shape[0] = kAxes;
    } else {
      take_carried(input);
    }
  }

  std::string present_name(const std::string& past) {
    const Fields inputs = decoder_.object("inputs");
    for (const std::string kind : {"key", "value", "conv", "recurrent"}) {
      const auto pattern = inputs.get_or<std::string>("past_" + kind + "_names", "");
      for (size_t layer = 0; layer < config().layers.size() && !pattern.empty(); ++layer) {
        const auto in_layer = [&](std::string name) {
          const size_t at = name.find("%d");
          return at != std::string::npos ? name.replace(at, 2, std::to_string(layer)) : name;
        };
        if (in_layer(pattern) == past)
          return in_layer(decoder_.object("outputs").get<std::string>("present_" + kind + "_names"));
      }
    }
    for (const std::string_view prefix : {"past_key_values", "past"}) {
      if (past.starts_with(prefix)) return "present" + past.substr(prefix.size());
    }
    return "";
  }

  void take_carried(const Port& input) {
    const std::string present = present_name(input.name);
    if (find_port(graph_.outputs, present) == nullptr) {
      fail(ErrorKind::kUnsupported, "{} has the input {}, which qwick does not know; export it as a plain decoder",
           result_.graph, input.name);
    }
    const std::vector<std::int64_t>& shape = input.shape;
    require_form(input, holds_floats(input) && shape.size() >= 2 && shape[0] <= 1);
    Carried carried = {input.name, present, input.type, {shape.begin() + 1, shape.end()}};
    const bool has_tokens = shape.size() == 4 && shape[2] == Port::kVariable;
    if (has_tokens) carried.shape = {shape[1], shape[3] != Port::kVariable ? shape[3] : config().attention.head_dim};
    // Keys and values of a fixed length would otherwise pass for a state.
    require_form(input, has_tokens || !(input.name.ends_with("key") || input.name.ends_with("value")));
    constexpr std::int64_t kMostElements = 1 << 28;
    std::int64_t elements = 1;
    for (const std::int64_t size : carried.shape) require_form(input, size > 0 && (elements *= size) <= kMostElements);
    (has_tokens ? result_.keys_and_values : result_.states).push_back(std::move(carried));
  }

  void take_logits(const Fields& sizes) {
    const Port* logits = find_port(graph_.outputs, decoder_.object("outputs").get_or<std::string>("logits", "logits"));
    if (logits == nullptr) lacks("the output logits");
    const std::vector<std::int64_t>& shape = logits->shape;
    require_form(*logits,
                 holds_floats(*logits) && shape.size() == 3 && shape[1] <= 1 && shape[2] <= kMaxVocabularySize);
    result_.logits = *logits;
    config().vocabulary_size = shape[2] != Port::kVariable ? static_cast<int>(shape[2])
                                                           : sizes.get_in_range("vocab_size", 1, kMaxVocabularySize);
  }

  void read_embedding_graph() {
    if (!model_.has("embedding")) lacks("its embeddings, and no graph for them is named in a genai_config.json");
    const Fields settings = model_.object("embedding"), names = settings.object("inputs");
    EmbeddingGraph& embeddings = result_.embeddings.emplace(
        EmbeddingGraph{.path = file_in(folder_, settings, "filename", ""),
                       .output = settings.object("outputs").get_or<std::string>("inputs_embeds", "inputs_embeds")});
    const Graph graph = read_graph(embeddings.path);
    for (const Port& input : graph.inputs) {
      const bool is_tokens = input.name == names.get_or<std::string>("input_ids", "input_ids");
      require_form(input, input.shape.size() == 2 && (is_tokens ? holds_integers(input) : holds_floats(input)));
      (is_tokens ? embeddings.tokens : embeddings.features.emplace_back()) = input;
    }
    if (embeddings.tokens.name.empty()) lacks("the input input_ids, in its graph for embeddings");
    result_.files.insert(result_.files.end(), graph.files.begin(), graph.files.end());
  }

  void read_genai_settings() {
    if (genai_.has("search")) result_.description.chat.defaults = read_onnx_defaults(genai_.object("search"));
    for (const Fields& options : decoder_.object("session_options").objects("provider_options")) {
      if (result_.provider.empty() && !options.keys().empty()) result_.provider = options.keys()[0];
    }
    result_.updates_in_place = genai_.object("search").get_or("past_present_share_buffer", false);
    // That operator takes each sequence's length from the mask, and so allows padding at the end.
    const bool allows_padding = std::ranges::count(graph_.nodes, "GroupQueryAttention", &Node::operation) > 0;
    result_.takes_batches =
        result_.updates_in_place && allows_padding && result_.mask && result_.tokens.shape[0] == Port::kVariable;
  }

  fs::path folder_;
  Fields genai_, model_, decoder_;
  Graph graph_;
  Export result_;
};

}  // namespace

size_t size_of(ElementType type) {
  return type == ElementType::kInt64 ? 8 : type == ElementType::kF16 || type == ElementType::kBf16 ? 2 : 4;
}

size_t Carried::bytes() const {
  size_t bytes = size_of(type);
  for (const std::int64_t size : shape) bytes *= size;
  return bytes;
}

std::uint64_t Export::file_bytes() const {
  std::uint64_t bytes = 0;
  for (const std::shared_ptr<const File>& file : files) bytes += file->size();
  return bytes;
}

std::optional<fs::path> find_graph(const fs::path& given) {
  fs::path path = absolute_path(given);  // The name of the graph's folder matters, so it must not be a dot.
  if (path.extension() == ".onnx") return path;
  const fs::path folder =
      path.filename() == kGenaiConfig || path.filename() == "config.json" ? path.parent_path() : path;
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) return std::nullopt;
  if (is_present(folder / kGenaiConfig)) {
    return file_in(folder, Fields::read(folder / kGenaiConfig).object("model").object("decoder"), "filename",
                   "model.onnx");
  }
  for (const fs::path& place : {folder, folder / "onnx"}) {
    if (is_present(place / "model.onnx")) return place / "model.onnx";
    std::vector<std::string> graphs = is_present(place) ? names_in_folder(place) : std::vector<std::string>();
    std::erase_if(graphs, [](const std::string& name) { return !name.ends_with(".onnx"); });
    if (graphs.size() == 1) return place / to_path(graphs[0]);
    if (!graphs.empty())
      fail(ErrorKind::kInvalidArgument, "{} holds several graphs; name one of {}", place, fmt::join(graphs, ", "));
  }
  return std::nullopt;
}

Export read_export(const fs::path& graph) { return ExportReader(graph).read(); }

}  // namespace qwick::onnx
