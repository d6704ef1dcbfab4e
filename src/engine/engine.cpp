#include "engine/engine.h"

#include <system_error>

#include "base/error.h"

namespace qwick {

Engine::Engine(const Decoder& decoder, PrefixCache& cache, int max_rows)
    : decoder_(decoder), scheduler_(cache, max_rows) {
  try {
    thread_ = std::thread(&Engine::run, this);
  } catch (const std::system_error& error) {
    fail(ErrorKind::kOutOfMemory, "cannot start a thread: {}; raise the limit on memory or processes", error.what());
  }
}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::shared_ptr<TokenStream> Engine::submit(Request request) {
  auto stream = std::make_shared<TokenStream>(request.max_tokens);
  {
    const std::lock_guard lock(mutex_);
    arrivals_.emplace_back(std::move(request), stream);
  }
  changed_.notify_one();
  return stream;
}

void Engine::run() {
  while (admit()) {
    try {
      const Batch& batch = scheduler_.schedule();
      if (batch.rows() == 0) continue;
      decoder_.forward(batch);
      scheduler_.commit();
    } catch (...) {
      scheduler_.abandon(std::current_exception());
    }
  }
}

// Waits for work. Returns false when it is time to stop.
bool Engine::admit() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stopping_ || !arrivals_.empty() || !scheduler_.idle(); });
  for (auto& [request, stream] : arrivals_) {
    try {
      scheduler_.add(std::move(request), stream);
    } catch (...) {
      stream->fail(std::current_exception());
    }
  }
  arrivals_.clear();
  return !stopping_;
}

}  // namespace qwick
