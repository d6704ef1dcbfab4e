#include "base/checksum.h"
#include "base/fmt.h"
#include "qwick/diagnostics.h"
#include "server/ollama/request.h"
#include "server/ollama/routes.h"

namespace qwick::server::ollama {
namespace {

// Clients compare it with the release of Ollama that brought what they need. This one has tools and thinking.
constexpr std::string_view kProtocolVersion = "0.12.0";

JsonText details(const ModelInfo& info) {
  return JsonText::object({{"parent_model", ""},
                           {"format", "qwick"},
                           {"family", info.architecture},
                           {"families", JsonText::array({info.architecture})},
                           {"parameter_size", ""},
                           {"quantization_level", info.weights}});
}

}  // namespace

void list_models(Call& call) {
  const ModelInfo& info = call.model().info();
  const std::string digest = fmt::format("{:016x}{:048x}", checksum(info.name + info.weights), info.weight_bytes);
  JsonText models = JsonText::array();
  for (const std::string& name : call.service().model_names) {
    models.push(JsonText::object({{"name", name},
                                  {"model", name},
                                  {"modified_at", timestamp(call.service().start_time)},
                                  {"size", info.weight_bytes},
                                  {"digest", digest},
                                  {"details", details(info)}}));
  }
  call.reply(JsonText::object({{"models", models}}));
}

void show_model(Call& call) {
  call.read([](Call& own, const Field& body) {
    body.allow("verbose");
    return read_model_name(own, body);
  });
  const ModelInfo& info = call.model().info();
  JsonText capabilities = JsonText::array({"completion", "tools"});
  if (info.can_think) capabilities.push("thinking");
  if (info.max_pixels > 0) capabilities.push("vision");
  const JsonText about =
      JsonText::object({{"general.architecture", info.architecture}, {"general.basename", info.name}})
          .add(info.architecture + ".context_length", info.context);
  call.reply(JsonText::object({{"modelfile", ""},
                               {"template", ""},
                               {"parameters", fmt::format("num_ctx {}", info.context)},
                               {"details", details(info)},
                               {"model_info", about},
                               {"capabilities", capabilities},
                               {"modified_at", timestamp(call.service().start_time)}}));
}

void report_version(Call& call) {
  call.reply(JsonText::object({{"version", kProtocolVersion}, {"qwick_version", version()}}));
}

}  // namespace qwick::server::ollama
