// Usage: stream_and_cancel MODEL QUESTION WORD
// Prints the answer as it comes, and gives up once it holds the word.
#include <qwick/qwick.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "Usage: stream_and_cancel MODEL QUESTION WORD\n";
    return 2;
  }
  qwick::Model model({.model = argv[1]});
  const qwick::Message messages[] = {{.role = "user", .content = argv[2]}};

  std::atomic<bool> cancel = false;  // any thread may set it
  std::string answer;
  const auto show = [&](const qwick::Delta& delta) {
    std::cout << delta.text << std::flush;
    answer += delta.text;
    if (answer.find(argv[3]) != std::string::npos) cancel = true;
  };
  const qwick::Reply reply = model.chat(messages, {.temperature = 0, .on_delta = show, .cancel = &cancel});
  std::cout << (reply.finish_reason == qwick::FinishReason::kCancelled ? "\nCancelled after " : "\nDone after ")
            << model.tokenize(reply.text).size() << " tokens.\n";
} catch (const qwick::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
