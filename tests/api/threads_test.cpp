#include <gtest/gtest.h>

#include <future>
#include <latch>

#include "api/private_store.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

constexpr int kThreads = 32;
constexpr int kSharedContext = 256;

std::vector<Message> question(int number) { return {{"user", "Question " + std::to_string(number % 8)}}; }

GenerateOptions with_seed(int number) {
  return {.temperature = 1, .seed = number % 8, .max_tokens = 12, .ignore_eos = true, .read_ahead = true};
}

template <class Work>
auto on_threads(const Work& work) {
  std::vector<std::future<decltype(work(0))>> results(kThreads);
  for (int i = 0; i < kThreads; ++i) results[i] = std::async(std::launch::async, work, i);
  return results;
}

TEST(Threads, ThoseThatCancelDoNotChangeTheRepliesOfTheOthers) {
  Model model = load_tiny("qwen3_5", {.context = kSharedContext, .cache_bytes = kAllSpareMemory});
  std::latch all_there(kThreads);
  auto replies = on_threads([&](int number) {
    all_there.arrive_and_wait();
    if (number % 3 == 1) model.start_chat(question(number), with_seed(number));  // and drops it
    std::atomic<bool> cancel = false;
    GenerateOptions options = with_seed(number);
    options.cancel = &cancel;
    Generation generation = model.start_chat(question(number), options);
    while (!generation.done()) {
      generation.next(std::chrono::hours(1));
      cancel = number % 3 == 2;
      EXPECT_EQ(model.detokenize(model.tokenize("Hello")), "Hello");
      EXPECT_LE(model.statistics().running, ModelOptions().max_sequences);
    }
    return generation.reply();
  });

  std::map<int, std::vector<Token>> alone;
  for (int number = 0; number < kThreads; ++number) {
    const Reply reply = replies[number].get();
    const bool cancels = number % 3 == 2;
    EXPECT_EQ(reply.finish_reason, cancels ? FinishReason::kCancelled : FinishReason::kLength);
    if (model.info().is_on_gpu) continue;  // whose bits depend on how a prompt was cut
    if (number < 8) alone[number] = model.chat(question(number), with_seed(number)).token_ids;
    EXPECT_EQ(reply.token_ids, std::vector(alone[number % 8].begin(),
                                           cancels ? alone[number % 8].begin() + 1 : alone[number % 8].end()));
  }
}

TEST(Threads, DestroyingTheModelFailsTheRepliesInFlight) {
  for (const bool replaces : {false, true}) {
    // One at a time, so that they cannot all finish before the model goes.
    std::optional<Model> model = load_tiny("qwen3_5", {.context = 2048, .max_sequences = 1});
    std::optional<Model> other =
        replaces ? std::optional(load_tiny("qwen3", {.context = kSharedContext})) : std::nullopt;
    std::latch all_started(kThreads), one_is_running(1);
    std::once_flag once;
    auto failures = on_threads([&](int number) {
      Generation generation = model->start_chat(question(number), {.ignore_eos = true, .read_ahead = true});
      all_started.count_down();
      return static_cast<bool>(fails_with(ErrorKind::kInvalidArgument, "unloaded", [&] {
        while (!generation.done()) {
          generation.next(std::chrono::hours(1));
          std::call_once(once, [&] { one_is_running.count_down(); });
        }
      }));
    });
    all_started.wait();
    one_is_running.wait();
    model = std::move(other);
    int failed = 0;
    for (std::future<bool>& failure : failures) failed += failure.get() ? 1 : 0;
    EXPECT_GT(failed, 0);
  }
}

TEST(Threads, AGenerationMayBeReadAfterItsModelHasGone) {
  std::optional<Model> model = load_tiny("qwen3_5", {.context = kSharedContext});
  Generation generation = model->start_chat(question(0), with_seed(0));
  const Reply expected = model->chat(question(0), with_seed(0));
  while (model->statistics().running > 0) std::this_thread::yield();
  model.reset();
  while (!generation.done()) generation.next(std::chrono::hours(1));
  EXPECT_EQ(generation.reply().token_ids.size(), expected.token_ids.size());
}

}  // namespace
}  // namespace qwick::test
