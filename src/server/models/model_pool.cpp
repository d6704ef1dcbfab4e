#include "server/models/model_pool.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "server/core/refusal.h"
#include "server/request/defaults.h"

namespace qwick::server {
namespace {

// A model that is never idle could keep another out for ever. So once a model has waited this long for memory, new
// requests for those in its way wait too.
constexpr std::chrono::seconds kPatienceWithBusyModels{5};
constexpr std::chrono::milliseconds kPollInterval{20};

template <class Work>
auto without_lock(std::unique_lock<std::mutex>& lock, const Work& work) {
  struct Relock {
    std::unique_lock<std::mutex>& released;
    ~Relock() { released.lock(); }
  } const relock = {lock};
  lock.unlock();
  return work();
}

}  // namespace

// The pool's lock is held while a lease is made.
ModelPool::Lease::Lease(ModelPool& pool, Resident& resident)
    : pool_(&pool), resident_(&resident), idle_limit_(pool.options_.idle_limit) {
  ++resident.users;
  resident.last_used = Clock::now();
}

ModelPool::Lease::Lease(Lease&& other) noexcept
    : pool_(other.pool_), resident_(std::exchange(other.resident_, nullptr)), idle_limit_(other.idle_limit_) {}

ModelPool::Lease::~Lease() {
  if (resident_ == nullptr) return;
  const std::lock_guard lock(pool_->mutex_);
  if (--resident_->users == 0) resident_->last_used = Clock::now();
  resident_->expiry = Clock::now() + idle_limit_;
  // Among several models, one whose file has changed is loaded afresh. Alone it fails /health, for a restart.
  if (pool_->options_.has_several_models() && resident_->model && resident_->model->statistics().model_file_changed)
    resident_->is_stopped = true;
  pool_->changed_.notify_all();
}

Model& ModelPool::Lease::model() const { return *resident_->model; }

ModelPool::ModelPool(const ServerOptions& options, Roster& roster)
    : options_(options), roster_(roster), expiry_thread_(&ModelPool::unload_when_expired, this) {}

ModelPool::~ModelPool() {
  {
    const std::lock_guard lock(mutex_);
    shut_down();
  }
  changed_.notify_all();
  expiry_thread_.join();
}

ModelPool::Resident& ModelPool::resident_of(ServedModel& served) {
  Resident& resident = residents_[&served];
  // This is written only once, since a thread that is loading the model reads it without the lock.
  if (resident.served == nullptr) resident.served = &served;
  return resident;
}

void ModelPool::adopt(ServedModel& served, std::unique_ptr<Model> model) {
  const std::lock_guard lock(mutex_);
  install(resident_of(served), std::move(model));
}

void ModelPool::install(Resident& resident, std::unique_ptr<Model> model) {
  resident.model = std::move(model);
  resident.state = State::kLoaded;
  resident.expiry = Clock::now() + options_.idle_limit;
  resident.activity = {};
  changed_.notify_all();
}

std::optional<ModelPool::Lease> ModelPool::try_acquire(ServedModel& served) {
  const std::lock_guard lock(mutex_);
  Resident& resident = resident_of(served);
  if (resident.state != State::kLoaded || is_held_back(resident)) return std::nullopt;
  return Lease(*this, resident);
}

ModelPool::Lease ModelPool::acquire(ServedModel& served, const std::function<void()>& while_waiting) {
  std::optional<Lease> lease;  // Its end takes the lock, so it must outlive it.
  Lock lock(mutex_);
  Resident& resident = resident_of(served);
  while (is_held_back(resident)) wait(lock, while_waiting);
  lease.emplace(Lease(*this, resident));
  for (const int failures = resident.failures; resident.state != State::kLoaded;) {
    if (resident.failures != failures) throw Refusal(500, "model_failed_to_load", resident.last_failure, "model");
    resident.state == State::kUnloaded ? load(resident, lock, while_waiting) : wait(lock, while_waiting);
  }
  return std::move(*lease);
}

void ModelPool::wait(Lock& lock, const std::function<void()>& while_waiting) {
  changed_.wait_for(lock, kPollInterval);
  without_lock(lock, while_waiting);
}

// The files are checked before anything is unloaded, so that a model which cannot run costs the others nothing.
void ModelPool::load(Resident& resident, Lock& lock, const std::function<void()>& while_waiting) {
  const std::string& name = resident.served->names[0];
  try {
    resident.state = State::kPreparing;
    const Roster::Terms terms = without_lock(lock, [&] {
      Roster::Terms found = roster_.terms_of(*resident.served);
      found.options.on_progress = [this](const Progress& /*progress*/) {
        if (is_shutting_down_) throw Refusal(503, "shutting_down", "the server is shutting down");
      };
      prepare_model(found.options);
      return found;
    });
    resident.state = State::kAwaitingMemory;
    resident.bytes = terms.bytes;
    resident.awaits_memory_since = Clock::now();
    while (!make_room_for(resident, lock)) wait(lock, while_waiting);

    resident.state = State::kLoading;
    install(resident, without_lock(lock, [&] {
              const Clock::time_point start = Clock::now();
              auto model = std::make_unique<Model>(terms.options);
              check_defaults(options_, *model);
              roster_.note_loaded(*resident.served, model->info());
              log_notice(fmt::format("loaded {} in {:.2f} s, with a context of {} tokens and {} for the cache", name,
                                     seconds_since(start), model->info().context,
                                     format_bytes(model->statistics().cache_capacity_bytes)));
              return model;
            }));
  } catch (const Error& error) {
    resident.state = State::kUnloaded;
    ++resident.failures;
    if (dynamic_cast<const DeviceLost*>(&error) != nullptr) has_lost_device_ = true;
    resident.last_failure = fmt::format("{} cannot be loaded: {}", name, error.what());
    log_notice(resident.last_failure);
    roster_.note_failure(*resident.served);
  } catch (...) {
    resident.state = State::kUnloaded;
    throw;
  }
}

// Returns whether the model fits now. Models are unloaded only if that will be enough.
bool ModelPool::make_room_for(const Resident& resident, Lock& lock) {
  for (;;) {
    if (const Resident* overdue = find_overdue(); overdue != nullptr && overdue != &resident) return false;
    const std::vector<Resident*> victims = victims_for(resident);
    if (victims.empty()) return true;
    if (!std::ranges::all_of(victims, &Resident::is_idle)) return false;
    unload(*victims.front(), lock, "to make room for " + resident.served->names[0]);
  }
}

// Returns the models that have to go for this one to fit: first those that are going anyway, then idle ones, and within
// each kind the least recently used.
std::vector<ModelPool::Resident*> ModelPool::victims_for(const Resident& resident) {
  std::vector<Resident*> others;
  std::uint64_t needed = resident.bytes;
  for (auto& [served, other] : residents_) {
    if (!other.holds_memory()) continue;
    others.push_back(&other);
    needed += other.bytes;
  }
  std::ranges::sort(others, {}, [](const Resident* other) {
    return std::tuple(other->state != State::kUnloading, !other->is_idle(), other->last_used);
  });
  const std::uint64_t budget = roster_.budget();
  size_t count = 0;
  while (count < others.size() && needed > budget) needed -= others[count++]->bytes;
  others.resize(count);
  // A small model is spared if a large one that has to go after it makes room enough.
  for (size_t i = count; i-- > 0;) {
    if (needed + others[i]->bytes > budget) continue;
    needed += others[i]->bytes;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return others;
}

const ModelPool::Resident* ModelPool::find_overdue() const {
  const Resident* oldest = nullptr;
  Clock::time_point since = Clock::now() - kPatienceWithBusyModels;
  for (const auto& [served, resident] : residents_) {
    if (resident.state != State::kAwaitingMemory || resident.awaits_memory_since > since) continue;
    oldest = &resident;
    since = resident.awaits_memory_since;
  }
  return oldest;
}

bool ModelPool::is_held_back(const Resident& resident) {
  if (resident.is_stopped && resident.is_idle()) return true;
  const Resident* overdue = find_overdue();
  return overdue != nullptr && std::ranges::count(victims_for(*overdue), &resident) > 0;
}

void ModelPool::stop(ServedModel& served) {
  Lock lock(mutex_);
  Resident& resident = resident_of(served);
  if (resident.is_idle()) return unload(resident, lock, "as asked");
  resident.is_stopped = resident.state == State::kLoaded;
}

// The model's end writes its cache to the disk, if the options ask for that.
void ModelPool::unload(Resident& resident, Lock& lock, std::string_view reason) {
  resident.state = State::kUnloading;
  resident.is_stopped = false;
  if (resident.model->statistics().device_lost) has_lost_device_ = true;
  std::unique_ptr<Model> model = std::move(resident.model);
  without_lock(lock, [&] {
    model.reset();
    release_free_memory();
    log_notice(fmt::format("unloaded {} {}", resident.served->names[0], reason));
  });
  resident.state = State::kUnloaded;
  changed_.notify_all();
}

void ModelPool::unload_when_expired() {
  Lock lock(mutex_);
  while (!is_shutting_down_) {
    Resident* next = nullptr;
    Clock::time_point time = Clock::now() + std::chrono::hours(1);
    for (auto& [served, resident] : residents_) {
      const Clock::time_point own = resident.is_stopped ? Clock::time_point() : resident.expiry;
      if (!resident.is_idle() || own >= time) continue;
      next = &resident;
      time = own;
    }
    if (next != nullptr && time <= Clock::now()) {
      unload(*next, lock, "now that it is idle");
    } else {
      changed_.wait_until(lock, time);
    }
  }
}

std::vector<ModelPool::Loaded> ModelPool::loaded() const {
  std::vector<Loaded> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [served, resident] : residents_) {
    if (resident.state != State::kLoaded) continue;
    const Clock::duration time_left = resident.users > 0    ? options_.idle_limit
                                      : resident.is_stopped ? Clock::duration()
                                                            : resident.expiry - Clock::now();
    if (resident.users == 0 && time_left <= Clock::duration()) continue;  // It is about to be unloaded.
    all.push_back({served, resident.model->statistics(), resident.bytes, time_left});
  }
  return all;
}

void ModelPool::log_activity() {
  const std::lock_guard lock(mutex_);
  for (auto& [served, resident] : residents_) {
    if (resident.state != State::kLoaded) continue;
    const std::optional<std::string> line = resident.activity.report(resident.model->statistics(), Clock::now());
    if (line) log_notice(options_.has_several_models() ? fmt::format("{}: {}", served->names[0], *line) : *line);
  }
}

}  // namespace qwick::server
