#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "server/core/clock.h"
#include "server/models/roster.h"
#include "server/monitor/activity.h"

namespace qwick::server {

// Loads the roster's models when they are asked for, and unloads them to make room or once they have long been idle.
// Any thread may use it.
class ModelPool {
  struct Resident;

 public:
  // Keeps a model loaded.
  class Lease {
   public:
    Lease(Lease&& other) noexcept;
    Lease& operator=(Lease&&) = delete;
    ~Lease();

    Model& model() const;
    // Replaces the server's limit on the idle time that follows this lease.
    void set_idle_limit(std::chrono::milliseconds limit) { idle_limit_ = limit; }

   private:
    friend class ModelPool;
    Lease(ModelPool& pool, Resident& resident);

    ModelPool* pool_;
    Resident* resident_;
    std::chrono::milliseconds idle_limit_;
  };

  struct Loaded {
    const ServedModel* model = nullptr;
    Statistics statistics;
    std::uint64_t bytes = 0;  // its share of the budget; 0 if it is the only model
    Clock::duration time_left{};
  };

  // Both arguments must outlive this object.
  ModelPool(const ServerOptions& options, Roster& roster);
  ModelPool(const ModelPool&) = delete;
  ModelPool& operator=(const ModelPool&) = delete;
  ~ModelPool();

  void adopt(ServedModel& served, std::unique_ptr<Model> model);

  // Returns nothing if acquire() would have to wait.
  std::optional<Lease> try_acquire(ServedModel& served);
  // Loads the model on this thread, unless another is at it. `while_waiting` is called often, and may throw to give up.
  // Throws a Refusal if the model fails to load.
  Lease acquire(ServedModel& served, const std::function<void()>& while_waiting);
  // Unloads the model now if it is idle, and else as soon as it is.
  void stop(ServedModel& served);
  // Breaks off the downloads and conversions that are under way.
  void shut_down() { is_shutting_down_ = true; }

  std::vector<Loaded> loaded() const;
  // Returns whether a model that is not loaded now has lost its device, which stays lost to the process.
  bool has_lost_device() const { return has_lost_device_; }
  // Logs what each model has done since the last call, unless that is nothing.
  void log_activity();

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class State { kUnloaded, kPreparing, kAwaitingMemory, kLoading, kLoaded, kUnloading };

  struct Resident {
    ServedModel* served = nullptr;
    State state = State::kUnloaded;
    std::unique_ptr<Model> model;
    std::uint64_t bytes = 0;
    int users = 0;  // with those that wait for it to load
    Clock::time_point last_used, awaits_memory_since, expiry;
    bool is_stopped = false;
    int failures = 0;
    std::string last_failure;
    ActivityLog activity;

    bool holds_memory() const { return state >= State::kLoading; }
    bool is_idle() const { return state == State::kLoaded && users == 0; }
  };

  Resident& resident_of(ServedModel& served);
  void wait(Lock& lock, const std::function<void()>& while_waiting);
  void load(Resident& resident, Lock& lock, const std::function<void()>& while_waiting);
  bool make_room_for(const Resident& resident, Lock& lock);
  std::vector<Resident*> victims_for(const Resident& resident);
  const Resident* find_overdue() const;
  bool is_held_back(const Resident& resident);
  void install(Resident& resident, std::unique_ptr<Model> model);
  void unload(Resident& resident, Lock& lock, std::string_view reason);
  void unload_when_expired();

  const ServerOptions& options_;
  Roster& roster_;
  std::atomic<bool> is_shutting_down_ = false;
  std::atomic<bool> has_lost_device_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<const ServedModel*, Resident> residents_;
  std::thread expiry_thread_;
};

}  // namespace qwick::server
