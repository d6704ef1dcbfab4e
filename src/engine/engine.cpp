#include "engine/engine.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"

namespace qwick {

Engine::Engine(Forward forward, PrefixCache& cache, Options options)
    : forward_(std::move(forward)),
      cache_(cache),
      options_(std::move(options)),
      scheduler_(cache, options_.limits, options_.speculation, forward_, options_.encoder) {
  if (options_.cache_file) options_.cache_file->load(cache);
  try {
    thread_ = std::thread(&Engine::run, this);
  } catch (const std::system_error& error) {
    fail(ErrorKind::kOutOfMemory, "cannot start a thread: {}; raise the limit on memory or processes", error.what());
  }
}

void Engine::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(arrivals_mutex_);
    stopping_ = true;
  }
  arrived_.notify_one();
  thread_.join();
}

std::shared_ptr<TokenStream> Engine::submit(Request request, std::function<void()> on_ready) {
  auto stream = std::make_shared<TokenStream>(request.max_tokens, std::move(on_ready));
  {
    const std::lock_guard lock(arrivals_mutex_);
    arrivals_.emplace_back(std::move(request), stream);
  }
  arrived_.notify_one();
  return stream;
}

void Engine::submit(ReadAhead read_ahead) {
  {
    const std::lock_guard lock(arrivals_mutex_);
    read_aheads_.push_back(std::move(read_ahead));
  }
  arrived_.notify_one();
}

Statistics Engine::statistics() const {
  const std::scoped_lock lock(scheduler_mutex_, arrivals_mutex_);
  Statistics now = scheduler_.statistics();
  now.waiting += static_cast<int>(arrivals_.size());
  now.reading_ahead += static_cast<int>(read_aheads_.size());
  if (step_start_) now.step_seconds = std::chrono::duration<double>(Clock::now() - *step_start_).count();
  return now;
}

void Engine::run() {
  const ScopedAffinity placed(options_.cpus);
  TimeSharing alone;
  TimeSharing::Member turns(options_.cores != nullptr ? *options_.cores : alone);
  for (Clock::duration last_turn{};;) {
    wait_for_work();
    turns.take_turn(last_turn);
    if (!scheduler_.has_step_under_way() && !admit()) break;
    const Clock::time_point start = Clock::now();
    step();
    last_turn = Clock::now() - start;
    if (scheduler_.idle()) turns.leave();
  }
  turns.leave();
  scheduler_.shut_down(std::make_exception_ptr(Error(ErrorKind::kInvalidArgument, "the model has been unloaded")));
  if (options_.cache_file && options_.cache_file->is_behind(cache_)) {
    options_.cache_file->save(cache_, [] { return false; });
  }
}

// Blocks until there is something to do, and saves the cache file if the engine stays idle for long enough.
void Engine::wait_for_work() {
  if (!scheduler_.idle()) return;
  QWICK_ASSERT(cache_.is_consistent({}));
  std::unique_lock lock(arrivals_mutex_);
  const auto wanted = [this] { return is_wanted(); };
  std::optional<CacheFile>& file = options_.cache_file;
  if (file && file->is_behind(cache_) && !arrived_.wait_for(lock, options_.idle_save_delay, wanted)) {
    lock.unlock();
    file->save(cache_, [this] { return is_interrupted(); });
    lock.lock();
  }
  arrived_.wait(lock, wanted);
}

bool Engine::is_interrupted() const {
  const std::lock_guard lock(arrivals_mutex_);
  return is_wanted();
}

// Hands new requests to the scheduler. Returns false when it is time to stop.
bool Engine::admit() {
  const std::scoped_lock lock(scheduler_mutex_, arrivals_mutex_);
  for (auto& [request, stream] : arrivals_) {
    try {
      scheduler_.add(std::move(request), stream);
    } catch (...) {
      stream->fail(std::current_exception());
    }
  }
  arrivals_.clear();
  for (ReadAhead& read_ahead : read_aheads_) scheduler_.add(std::move(read_ahead));
  read_aheads_.clear();
  return !stopping_;
}

// A step ends under the same lock as its last change, so that a caller who has a result never sees its request still
// running.
void Engine::step() {
  const Clock::time_point start = Clock::now();
  try {
    with_scheduler([&] { step_start_ = start; });
    if (!scheduler_.has_step_under_way()) start_step();
    if (scheduler_.batch().link) complete_link();
    with_scheduler([&] {
      step_start_.reset();
      if (scheduler_.batch().rows() > 0) scheduler_.commit();
    });
  } catch (...) {
    with_scheduler([&] {
      step_start_.reset();
      scheduler_.abandon(std::current_exception());
    });
  }
  encode_for_a_while(Clock::now() - start);
}

void Engine::start_step() {
  with_scheduler([&] { scheduler_.plan_step(); });
  scheduler_.draft();
  const Batch& batch = scheduler_.fill_batch();
  if (batch.rows() > 0) forward_(batch);
}

// The chain's next step is started before this one is awaited. An arrival ends the chain, so that it can be admitted.
void Engine::complete_link() {
  const Batch* next = nullptr;
  if (!is_interrupted()) with_scheduler([&] { next = scheduler_.extend_chain(); });
  if (next != nullptr) forward_(*next);
  options_.collect(scheduler_.batch());
}

// The encoder gets as long as the step took, so that a picture and the other requests each have half of the time.
void Engine::encode_for_a_while(Clock::duration step_time) {
  using std::chrono::milliseconds;
  const Pixels* picture = scheduler_.picture_to_encode();
  if (picture == nullptr) return;
  const Clock::time_point start = Clock::now();
  const Clock::time_point end = start + std::clamp<Clock::duration>(step_time, milliseconds(20), milliseconds(250));
  with_scheduler([&] { step_start_ = start; });  // An encoder that hangs must show in the statistics too.
  std::exception_ptr failure;
  try {
    do {
      options_.encoder->advance(*picture);
    } while (!options_.encoder->has_finished(*picture) && Clock::now() < end);
  } catch (...) {
    failure = std::current_exception();
  }
  with_scheduler([&] {
    step_start_.reset();
    if (failure) return scheduler_.abandon(*picture, failure);
    scheduler_.count_encoding(*picture, std::chrono::duration<double>(Clock::now() - start).count());
  });
}

}  // namespace qwick
