#include "server/models/roster.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/paths.h"
#include "base/strings/strings.h"
#include "names/model_names.h"
#include "qwick/store.h"
#include "server/models/memory_shares.h"

namespace qwick::server {
namespace {

ModelInfo info_in(const ModelPlan& plan) {
  return {.name = plan.name,
          .architecture = plan.architecture,
          .weights = plan.weights,
          .backend = plan.devices[0].backend,
          .context = plan.context,
          .can_think = plan.can_think,
          .thinks_by_default = plan.thinks_by_default,
          .weight_bytes = plan.devices[0].weight_bytes,
          .always_thinks = plan.always_thinks,
          .max_pixels = plan.max_pixels,
          .task = plan.task,
          .hidden_size = plan.hidden_size};
}

}  // namespace

Roster::Roster(const ServerOptions& options, std::uint64_t reserved_bytes)
    : options_(options), reserved_bytes_(reserved_bytes) {}

Roster::Terms Roster::terms_of_only_model() const {
  Terms terms = {options_.model};
  terms.options.reserved_bytes += reserved_bytes_;
  return terms;
}

ServedModel& Roster::add_only_model(const ModelInfo& info) {
  Terms terms = terms_of_only_model();
  if (terms.options.model.empty()) terms.options.model = info.name;
  const std::vector<std::string>& names = options_.model_names;
  auto model = std::make_unique<ServedModel>(names.empty() ? std::vector{terms.options.model} : names);
  const std::lock_guard lock(mutex_);
  return *entries_.emplace_back(Entry{.model = std::move(model), .is_planned = true, .info = info, .terms = terms})
              .model;
}

void Roster::add(const std::vector<std::string>& names) {
  const std::lock_guard planning(planning_);
  enlist(names, /*is_from_store=*/false);
}

void Roster::scan_store() {
  if (!options_.serves_store) return;
  const std::lock_guard planning(planning_);
  std::vector<std::string> names;
  for (const StoredModel& stored : list_models(options_.model.store)) {
    const bool is_whole =
        stored.hub.empty() || (!stored.path.empty() && stored.revision == options_.model.store.revision);
    if (is_whole) names.push_back(stored.name);
  }
  {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_)
      entry.is_listed = !entry.is_from_store || std::ranges::count(names, entry.model->names[0]) > 0;
  }
  enlist(names, /*is_from_store=*/true);
}

void Roster::enlist(const std::vector<std::string>& names, bool is_from_store) {
  bool has_grown = false;
  for (const std::string& name : names) {
    std::unique_lock lock(mutex_);
    const auto is_known = [&](const Entry& entry) {
      return entry.is_listed &&
             (entry.model->names[0] == name || (is_from_store && hub_name_for(entry.model->names[0]) == name));
    };
    if (std::ranges::any_of(entries_, is_known)) continue;
    Entry& entry = entries_.emplace_back(Entry{std::make_unique<ServedModel>(std::vector{name}), is_from_store});
    lock.unlock();
    try {
      plan_alone(entry);
      has_grown = true;
    } catch (const Error& error) {
      log_notice(fmt::format("{} cannot be served: {}", name, error.what()));
    }
  }
  if (has_grown) share_budget();
}

// The shared budget is the first device's. A model that overflows a GPU may use the host's memory beside it.
std::uint64_t& Roster::limit_in(ModelOptions& options) const {
  return is_on_gpu_ ? options.gpu_memory_bytes : options.memory_bytes;
}

ModelOptions Roster::options_for(const std::string& name) const {
  ModelOptions options = options_.model;
  options.model = name;
  options.is_one_of_several = true;
  if (backend_.empty()) return options;
  options.backend = backend_;
  limit_in(options) = budget_;
  return options;
}

void Roster::plan_alone(Entry& entry) {
  const std::string& name = entry.model->names[0];
  if (backend_.empty()) {
    ModelOptions options = options_for(name);
    options.reserved_bytes = reserved_bytes_;
    const DevicePlan device = plan_model(options).devices[0];
    const std::lock_guard lock(mutex_);
    // The first model may be an export that only ONNX Runtime can run, which says nothing of the others.
    const bool is_automatic = options.backend == "auto";
    backend_ = !is_automatic ? options.backend : device.is_gpu || !options.provider.empty() ? device.backend : "cpu";
    is_on_gpu_ = device.is_gpu;
    budget_ = device.budget_bytes - std::min(reserved_bytes_, device.budget_bytes - 1);
  }
  ModelPlan plan = plan_model(options_for(name));
  const std::lock_guard lock(mutex_);
  entry.alone = std::move(plan);
  entry.terms.bytes = 0;
}

// Only the thread that holds planning_ changes the list, the plans and the terms, so it may read them with no lock.
void Roster::share_budget() {
  std::vector<std::pair<Entry*, const ModelPlan*>> planned;
  std::vector<std::uint64_t> modest;
  size_t chat_models = 0;
  for (Entry& entry : entries_) {
    if (!entry.is_listed || !entry.alone) continue;
    planned.emplace_back(&entry, &*entry.alone);
    modest.push_back(entry.alone->devices[0].modest_bytes);
    chat_models += entry.alone->task == Task::kGenerate ? 1 : 0;
  }
  const bool is_budget_given = options_.model.memory_bytes > 0 || (is_on_gpu_ && options_.model.gpu_memory_bytes > 0);
  const std::vector<std::uint64_t> shares = share_memory(modest, budget_, !is_budget_given);
  for (size_t i = 0; const auto& [entry, alone] : planned) {
    Terms terms = {options_for(alone->name), shares[i++]};
    ModelOptions& options = terms.options;
    limit_in(options) = terms.bytes;
    if (alone->quantization) options.quantization = alone->quantization;  // On a GPU it would follow the share.
    if (alone->task != Task::kGenerate) options.cache_folder.clear();
    if (!options.cache_folder.empty()) {
      options.cache_folder =
          utf8_of(to_path(options.cache_folder) / to_path(fmt::format("{:016x}", checksum(alone->name))));
      options.cache_folder_bytes /= chat_models;
    }
    std::optional<ModelInfo> info;
    try {
      if (terms.bytes != entry->terms.bytes) info = info_in(plan_model(options));
    } catch (const Error& error) {  // The load will fail too, and tell the client.
      log_notice(fmt::format("{} cannot be served: {}", alone->name, error.what()));
      info = info_in(*alone);
    }
    const std::lock_guard lock(mutex_);
    entry->terms = std::move(terms);
    entry->is_planned = true;
    if (info) entry->info = std::move(info);
  }
}

std::vector<ModelPlan> Roster::plans() {
  std::vector<ModelPlan> all;
  for (const Entry& entry : entries_) all.push_back(plan_model(terms_of(*entry.model).options));
  return all;
}

ServedModel* Roster::find(std::string_view name) const {
  constexpr std::string_view kLatest = ":latest";
  const std::lock_guard lock(mutex_);
  const auto first_with = [&](const auto& matches) -> ServedModel* {
    for (const Entry& entry : entries_) {
      if (entry.is_listed && std::ranges::any_of(entry.model->names, matches)) return entry.model.get();
    }
    return nullptr;
  };
  if (ServedModel* exact = first_with([&](const std::string& own) { return own == name; })) return exact;
  const std::string wanted = to_lower_case(name);
  const std::string untagged = wanted.substr(0, wanted.size() - (wanted.ends_with(kLatest) ? kLatest.size() : 0));
  return first_with([&](const std::string& own) {
    const std::string lowered = to_lower_case(own);
    return lowered == wanted || lowered == untagged || answers_to(own, name) || answers_to(own, wanted) ||
           to_lower_case(hub_name_for(own).value_or(own)) == wanted;
  });
}

ServedModel* Roster::first_for(std::optional<Task> task) const {
  const std::vector<Card> all = cards();
  const auto found = std::ranges::find_if(all, [&](const Card& card) { return card.info.task == task; });
  return found != all.end() ? found->model : all.empty() ? nullptr : all.front().model;
}

std::vector<Roster::Card> Roster::cards() const {
  std::vector<Card> all;
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.is_listed && entry.info) all.push_back({entry.model.get(), *entry.info});
  }
  return all;
}

Roster::Entry& Roster::entry_of(const ServedModel& model) {
  return *std::ranges::find(entries_, &model, [](const Entry& entry) { return entry.model.get(); });
}

ModelInfo Roster::info_of(const ServedModel& model) {
  std::unique_lock lock(mutex_);
  const Entry& entry = entry_of(model);
  if (!entry.info) {
    lock.unlock();
    terms_of(model);
    lock.lock();
  }
  return entry.info.value_or(ModelInfo{});
}

Roster::Terms Roster::terms_of(const ServedModel& model) {
  std::unique_lock lock(mutex_);
  Entry& entry = entry_of(model);
  if (entry.is_planned) return entry.terms;
  lock.unlock();
  const std::lock_guard planning(planning_);
  if (!entry.is_listed) fail(ErrorKind::kNotFound, "it has been removed from the store");
  plan_alone(entry);
  share_budget();
  return entry.terms;
}

std::uint64_t Roster::budget() const {
  const std::lock_guard lock(mutex_);
  return budget_;
}

void Roster::note_loaded(const ServedModel& model, const ModelInfo& info) {
  const std::lock_guard lock(mutex_);
  entry_of(model).info = info;
}

void Roster::note_failure(const ServedModel& model) {
  const std::lock_guard lock(mutex_);
  entry_of(model).is_planned = !options_.has_several_models();
}

}  // namespace qwick::server
