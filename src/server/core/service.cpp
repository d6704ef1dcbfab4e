#include "server/core/service.h"

#include <exception>

#include "base/fmt.h"
#include "base/log.h"
#include "server/core/refusal.h"
#include "server/request/defaults.h"

namespace qwick::server {

std::optional<ModelInfo> Service::load(const ProgressHandler& on_progress) {
  ModelOptions settings = roster.terms_of_only_model().options;
  settings.on_progress = on_progress;
  if (!options.has_several_models()) {
    auto model = std::make_unique<Model>(settings);
    check_defaults(options, *model);
    ModelInfo info = model->info();
    models.adopt(roster.add_only_model(info), std::move(model));
    return info;
  }
  // The named models are fetched and converted now, so that no request waits for that.
  const std::vector<std::string> names = options.named_models();
  std::exception_ptr failure;
  settings.is_one_of_several = true;
  for (const std::string& name : names) {
    try {
      settings.model = name;
      prepare_model(settings);
    } catch (const Error& error) {
      log_notice(fmt::format("{} cannot be served: {}", name, error.what()));
      failure = std::current_exception();
    }
  }
  roster.add(names);
  roster.scan_store();
  if (failure && roster.cards().empty()) std::rethrow_exception(failure);
  return std::nullopt;
}

const char* Service::unhealthy_reason() const {
  if (phase != Phase::kServing) return phase == Phase::kLoading ? "loading" : "stopping";
  if (models.has_lost_device()) return "device_lost";
  for (const ModelPool::Loaded& loaded : models.loaded()) {
    const Statistics& now = loaded.statistics;
    if (now.device_lost) return "device_lost";
    if (now.model_file_changed && !options.has_several_models()) return "model_file_changed";
    if (std::chrono::duration<double>(now.step_seconds) > options.limits.step_timeout) return "stuck";
  }
  return nullptr;
}

void Service::require_model() const {
  if (phase == Phase::kLoading) throw Refusal(503, "model_loading", "the model is still loading; try again shortly");
  if (phase == Phase::kStopping) throw Refusal(503, "shutting_down", "the server is shutting down");
}

}  // namespace qwick::server
