// The commands pull, list and rm.
#include <algorithm>

#include "base/json/json.h"
#include "base/log.h"
#include "base/os/file.h"
#include "base/strings/utf8.h"
#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"
#include "cli/terminal/progress_display.h"

#include "base/fmt.h"

namespace qwick::cli {
namespace {

bool is_unfinished(const StoredModel& model) { return !model.hub.empty() && model.path.empty(); }

std::string origin_of(const StoredModel& model) {
  return fmt::format("{}{}{}{}", model.hub.empty() ? "local files" : model.hub, model.revision.empty() ? "" : " at ",
                     model.revision, is_unfinished(model) ? ", unfinished" : "");
}

std::string to_table(const std::vector<StoredModel>& models) {
  size_t width = 4;
  for (const StoredModel& model : models) width = std::max(width, model.name.size());
  const auto line = [width](std::string_view name, std::string_view downloaded, std::string_view converted,
                            std::string_view origin) {
    return printable_line(fmt::format("{:<{}}  {:>10}  {:>10}  {}", name, width, downloaded, converted, origin)) + '\n';
  };
  const auto size = [](std::uint64_t bytes) { return bytes == 0 ? "-" : format_bytes(bytes); };
  std::string table = line("NAME", "DOWNLOADED", "CONVERTED", "FROM");
  for (const StoredModel& model : models)
    table += line(model.name, size(model.downloaded_bytes), size(model.converted_bytes), origin_of(model));
  return table;
}

std::string to_json(const std::vector<StoredModel>& models) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json list = Json::array();
  for (const StoredModel& model : models) {
    list.push_back({{"name", model.name},
                    {"hub", or_null(model.hub)},
                    {"revision", or_null(model.revision)},
                    {"path", or_null(model.path)},
                    {"downloaded_bytes", model.downloaded_bytes},
                    {"converted_bytes", model.converted_bytes}});
  }
  return list.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

int execute(const PullArguments& arguments) {
  ProgressDisplay display;
  PullOptions options = static_cast<const PullOptions&>(arguments);
  options.on_progress = [&](const Progress& progress) { display.show(progress); };
  standard_output().write_untrusted(pull_model(options) + '\n');
  return kSuccess;
}

int execute(const ListArguments& arguments) {
  const std::vector<StoredModel> models = list_models(arguments.store);
  standard_output().write(arguments.json ? to_json(models) : to_table(models));
  return kSuccess;
}

int execute(const RemoveArguments& arguments) {
  for (const std::string& name : arguments.names) {
    for (const StoredModel& model : remove_model(name, arguments.store))
      log_notice(fmt::format("removed {} ({})", model.name, origin_of(model)));
  }
  return kSuccess;
}

}  // namespace qwick::cli
