#include "server/monitor/activity.h"

#include <utility>

#include "base/fmt.h"

namespace qwick::server {
namespace {

double percent(std::uint64_t part, std::uint64_t whole) { return whole == 0 ? 0 : 100.0 * part / whole; }

}  // namespace

std::optional<std::string> ActivityLog::report(const Statistics& now, Clock::time_point time) {
  const Statistics last = std::exchange(last_, now);
  const double seconds = seconds_between(std::exchange(last_time_, time), time);
  const std::uint64_t prefilled = now.prefilled_tokens - last.prefilled_tokens;
  const std::uint64_t generated = now.generated_tokens - last.generated_tokens;
  if (prefilled == 0 && generated == 0 && now.running == 0 && now.waiting == 0) return std::nullopt;
  return fmt::format(
      "prompt throughput {:.1f} tokens/s, generation throughput {:.1f} tokens/s, {} running, {} waiting, "
      "cache use {:.1f}% ({:.1f}% active), prefix hit rate {:.1f}%",
      prefilled / seconds, generated / seconds, now.running, now.waiting,
      percent(now.cache_used_bytes, now.cache_capacity_bytes),
      percent(now.cache_active_bytes, now.cache_capacity_bytes), percent(now.cached_tokens, now.prompt_tokens));
}

}  // namespace qwick::server
