// Usage: many_threads MODEL QUESTION...
// Each question has a thread, and the model answers them all in the same steps.
#include <qwick/qwick.h>

#include <future>
#include <iostream>

int main(int argc, char** argv) try {
  qwick::Model model({.model = argc > 1 ? argv[1] : "", .cache_bytes = qwick::kAllSpareMemory});
  const auto ask = [&model](const char* question) {
    const qwick::Message messages[] = {{.role = "user", .content = question}};
    return model.chat(messages, {.temperature = 0, .max_tokens = 200});
  };
  std::vector<std::future<qwick::Reply>> replies;
  for (int i = 2; i < argc; ++i) replies.push_back(std::async(std::launch::async, ask, argv[i]));
  for (std::future<qwick::Reply>& reply : replies) std::cout << reply.get().text << '\n';
} catch (const qwick::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
