#include "cache/memory_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "cache/prefix_cache.h"

namespace qwick {
namespace {

constexpr std::uint64_t kProcessBytes = 64 << 20;  // code, tokenizer, logits and stacks
constexpr int kSmallestDefaultContext = 512;
constexpr int kFewestSlots = 2;  // a running sequence, and the snapshot that its next turn starts from
constexpr int kMostSlots = 4;

}  // namespace

MemoryPlan plan_memory(const MemoryNeeds& needs, const Allowance<std::uint64_t>& budget) {
  if (needs.wanted_context > needs.model_context) {
    fail(ErrorKind::kInvalidArgument,
         "a context of {} tokens was asked for, and the model's limit is {}; YaRN can stretch it", needs.wanted_context,
         needs.model_context);
  }
  const int least_context =
      needs.wanted_context > 0 ? needs.wanted_context : std::min(kSmallestDefaultContext, needs.model_context);
  // One more page than the context, for the copy of the partly filled page that a snapshot shares.
  const std::uint64_t least_pages = pages_for(least_context) + 1;
  const std::uint64_t least = needs.weight_bytes + needs.working_bytes + kProcessBytes +
                              kFewestSlots * needs.slot_bytes + least_pages * needs.page_bytes;
  if (least > budget.value) {
    fail(ErrorKind::kOutOfMemory,
         "not enough memory: the model needs {} ({} of weights, with a context of {} tokens) and {} is available ({}); "
         "use a smaller model, quantisation or context",
         format_bytes(least), format_bytes(needs.weight_bytes), least_context, format_bytes(budget.value),
         budget.reason);
  }

  // More snapshots may take a quarter of what is left. The rest goes to pages, up to one full context.
  std::uint64_t spare = budget.value - least;
  const auto take = [&](std::uint64_t wanted, std::uint64_t bytes_each, std::uint64_t limit) {
    const std::uint64_t count = bytes_each == 0 ? wanted : std::min(wanted, limit / bytes_each);
    spare -= count * bytes_each;
    return count;
  };
  const int most_context = needs.wanted_context > 0 ? needs.wanted_context : needs.model_context;
  const std::uint64_t most_pages = pages_for(most_context) + PrefixCache::kMaxEntries;
  MemoryPlan plan;
  if (needs.slot_bytes > 0) {
    plan.slots = kFewestSlots + static_cast<int>(take(kMostSlots - kFewestSlots, needs.slot_bytes, spare / 4));
  }
  plan.pages = static_cast<int>(least_pages + take(most_pages - least_pages, needs.page_bytes, spare));
  plan.context = std::min(most_context, (plan.pages - 1) * kPageTokens);
  return plan;
}

}  // namespace qwick
