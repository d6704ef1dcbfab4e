#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "qwick/model.h"

namespace qwick::python {

// The replies that one Python call has under way, each under a key of its choice. They are all read in one call without
// the GIL, so that a busy interpreter does not hold them up. One thread at a time may use it.
class Replies {
 public:
  // An update holds the reply's key, what is new in it, and the whole reply once it is done.
  using Update = std::tuple<int, Delta, std::optional<Reply>>;

  void start_chat(int key, Model& model, const std::vector<Message>& messages, GenerateOptions options);
  void start_completion(int key, Model& model, const std::vector<Token>& prompt, const std::vector<Picture>& pictures,
                        GenerateOptions options);
  // Both cancel the replies that they remove.
  void drop(int key) { generations_.erase(key); }
  void clear() { generations_.clear(); }
  size_t size() const { return generations_.size(); }

  // Waits until a reply is done or, if `streams` is set, has more text. It returns soon in any case, so that Python
  // sees signals.
  std::vector<Update> advance(bool streams);

 private:
  std::vector<Update> read_all(bool streams);
  GenerateOptions with_wakeup(GenerateOptions options);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_ready_ = false;
  // declared last, since they signal the members above until they are destroyed
  std::map<int, Generation> generations_;
};

}  // namespace qwick::python
