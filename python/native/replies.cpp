#include "replies.h"

#include <utility>

namespace qwick::python {

void Replies::start_chat(int key, Model& model, const std::vector<Message>& messages, GenerateOptions options) {
  generations_.insert_or_assign(key, model.start_chat(messages, with_wakeup(std::move(options))));
}

void Replies::start_completion(int key, Model& model, const std::vector<Token>& prompt,
                               const std::vector<Picture>& pictures, GenerateOptions options) {
  generations_.insert_or_assign(key, model.start_completion(prompt, pictures, with_wakeup(std::move(options))));
}

GenerateOptions Replies::with_wakeup(GenerateOptions options) {
  options.on_ready = [this] {
    const std::lock_guard lock(mutex_);
    is_ready_ = true;
    changed_.notify_one();
  };
  return options;
}

std::vector<Replies::Update> Replies::advance(bool streams) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  for (;;) {
    std::vector<Update> updates = read_all(streams);
    if (!updates.empty() || std::chrono::steady_clock::now() >= deadline) return updates;
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return is_ready_; });
    is_ready_ = false;
  }
}

std::vector<Replies::Update> Replies::read_all(bool streams) {
  std::vector<Update> updates;
  for (auto& [key, generation] : generations_) {
    while (std::optional<Chunk> chunk = generation.next()) {
      if (generation.done()) {
        updates.emplace_back(key, std::move(chunk->delta), generation.reply());
      } else if (streams && !(chunk->delta.text.empty() && chunk->delta.reasoning.empty())) {
        updates.emplace_back(key, std::move(chunk->delta), std::nullopt);
      }
    }
  }
  std::erase_if(generations_, [](const auto& entry) { return entry.second.done(); });
  return updates;
}

}  // namespace qwick::python
