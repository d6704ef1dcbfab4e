#include "cli/commands/bench_server.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <random>

#include "base/error.h"
#include "base/json/json.h"
#include "base/log.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"
#include "cli/terminal/reply_printer.h"
#include "remote/client.h"

namespace qwick::cli {
namespace {

struct Load {
  int prompt_tokens;
  int reply_tokens;
  int concurrency;

  std::string name() const { return fmt::format("pp{}+tg{}", prompt_tokens, reply_tokens); }
};

struct LoadResult {
  Load load;
  double seconds = 0;
  int requests = 0;
  double prompt_tokens = 0, cached_tokens = 0, reply_tokens = 0;  // in all, as the server counts them
  std::vector<double> first_token_seconds;                        // sorted, as is the next
  std::vector<double> stream_speeds;

  double throughput() const { return reply_tokens / seconds; }
  double slow_first_token() const { return first_token_seconds[(99 * first_token_seconds.size() + 99) / 100 - 1]; }
};

// Each word is one token in current vocabularies. The seed is random, so that no cache has seen the prompt before.
std::string random_prompt(int words) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {" the", " of",  " and",  " to",  " in",  " is",  " that", " for", " it",   " with", " as",
       " was", " on",  " are",  " be",  " at",  " by",  " this", " not", " from", " or",   " have",
       " an",  " one", " they", " you", " but", " all", " can",  " has", " we",   " more"});
  std::mt19937 random(std::random_device{}());
  std::string prompt;
  for (int i = 0; i < words; ++i) prompt += kWords[random() % kWords.size()];
  return prompt;
}

// Each client sends its next request as soon as it has the last one's reply.
LoadResult measure(std::deque<remote::Client>& clients, const Load& load, int repetitions) {
  std::atomic<bool> has_failed = false;
  const GenerateOptions options = {
      .temperature = 0, .max_tokens = load.reply_tokens, .ignore_eos = true, .cancel = &has_failed};
  const auto drive = [&](remote::Client* client) {
    std::vector<CountedReply> replies;
    try {
      while (std::ssize(replies) < repetitions && !has_failed) {
        replies.push_back(client->complete(random_prompt(load.prompt_tokens), options));
      }
    } catch (...) {
      has_failed = true;
      throw;
    }
    return replies;
  };

  const auto start = std::chrono::steady_clock::now();
  std::vector<std::future<std::vector<CountedReply>>> drivers(load.concurrency);
  for (size_t i = 0; i < drivers.size(); ++i) drivers[i] = std::async(std::launch::async, drive, &clients[i]);
  LoadResult result = {.load = load};
  for (auto& driver : drivers) {
    for (const CountedReply& reply : driver.get()) {
      ++result.requests;
      result.prompt_tokens += reply.prompt_tokens;
      result.cached_tokens += reply.timings.cached_tokens;
      result.reply_tokens += reply.reply_tokens;
      result.first_token_seconds.push_back(reply.timings.prefill_seconds);
      result.stream_speeds.push_back(decode_speed(reply));
    }
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  std::ranges::sort(result.first_token_seconds);
  std::ranges::sort(result.stream_speeds);
  return result;
}

constexpr std::string_view kLoadTableHead =
    "| test           | concurrency | prompt tokens | first token, ms | 99th percentile |  tokens/s | in one stream |\n"
    "| -------------- | ----------: | ------------: | --------------: | --------------: | --------: | ------------: "
    "|\n";

std::string to_table_row(const LoadResult& result) {
  return fmt::format("| {:<14} | {:>11} | {:>13.0f} | {:>15.1f} | {:>15.1f} | {:>9.2f} | {:>13.2f} |\n",
                     result.load.name(), result.load.concurrency, result.prompt_tokens / result.requests,
                     1000 * median_of(result.first_token_seconds), 1000 * result.slow_first_token(),
                     result.throughput(), median_of(result.stream_speeds));
}

Json to_json_object(const LoadResult& result, const remote::Client& client) {
  return {{"model", client.model()},
          {"backend", "url"},
          {"threads", nullptr},
          {"test", result.load.name()},
          {"concurrency", result.load.concurrency},
          {"requests", result.requests},
          {"prompt_tokens", result.prompt_tokens / result.requests},
          {"cached_tokens", result.cached_tokens / result.requests},
          {"reply_tokens", result.reply_tokens / result.requests},
          {"time_to_first_token_seconds", median_of(result.first_token_seconds)},
          {"time_to_first_token_p99_seconds", result.slow_first_token()},
          {"tokens_per_second", result.throughput()},
          {"stream_tokens_per_second", median_of(result.stream_speeds)}};
}

}  // namespace

int bench_server(const BenchArguments& arguments) {
  std::deque<remote::Client> clients;  // A deque never moves its elements.
  clients.emplace_back(arguments.server, remote::BodyOptions{arguments.model.model});
  const remote::Client& first = clients.front();
  while (std::ssize(clients) < std::ranges::max(arguments.streams)) {
    clients.emplace_back(arguments.server, remote::BodyOptions{first.model()});
  }
  measure(clients, {.prompt_tokens = 8, .reply_tokens = 2, .concurrency = 1}, 1);  // to warm it up
  if (!arguments.json) {
    standard_output().write_untrusted(fmt::format("{} on {}\n\n{}", first.model(), first.origin(), kLoadTableHead));
  }

  Json results = Json::array();
  for (const int prompt_tokens : arguments.prompt_lengths) {
    for (const int reply_tokens : arguments.decode_lengths) {
      for (const int concurrency : arguments.streams) {
        // Every request has a prompt and a reply, so 0 means the least of either.
        const Load load = {std::max(prompt_tokens, 1), std::max(reply_tokens, 1), concurrency};
        const LoadResult result = measure(clients, load, arguments.repetitions);
        results.push_back(to_json_object(result, first));
        if (!arguments.json) standard_output().write(to_table_row(result));
        if (result.reply_tokens < 1.0 * load.reply_tokens * result.requests) {
          log_notice(fmt::format("the server's replies had only {:.1f} tokens on average, and not {}",
                                 result.reply_tokens / result.requests, load.reply_tokens));
        }
      }
    }
  }
  if (arguments.json) standard_output().write(results.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
  return kSuccess;
}

}  // namespace qwick::cli
