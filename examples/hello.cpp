#include <qwick/qwick.h>

#include <iostream>

int main(int argc, char** argv) try {
  qwick::Model model({.model = argc > 1 ? argv[1] : "Qwen/Qwen3.5-0.8B"});
  const qwick::Message messages[] = {{.role = "user", .content = "What is the largest of 3 8 1 5?"}};
  std::cout << model.chat(messages).text << '\n';
} catch (const qwick::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
