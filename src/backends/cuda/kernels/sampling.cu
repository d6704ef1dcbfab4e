#include "backends/cuda/kernels/sampling.h"

#include <cfloat>

#include "backends/cuda/kernels/common.cuh"
#include "ops/sampling/noise.h"

namespace qwick::cuda {
namespace {

using Mass = unsigned long long;  // in fixed point, so that its sums do not depend on their order

constexpr int kTokenBits = 24, kKeyBits = 32 + kTokenBits, kDigits = 256;
constexpr Word kTokenMask = (1 << kTokenBits) - 1;

QWICK_DEVICE TokenKey key_of(Word rank, int token) { return TokenKey{rank} << kTokenBits | (~token & kTokenMask); }
QWICK_DEVICE int token_of(TokenKey key) { return static_cast<int>(~key & kTokenMask); }
QWICK_DEVICE float logit_of(TokenKey key) { return from_rank(static_cast<Word>(key >> kTokenBits)); }

struct Scratch {
  Mass digits[kDigits];
  TokenKey of_warps[kSamplingThreads / kWarpThreads];
  float sums[kSamplingThreads / kWarpThreads];
  Mass wanted, total;
  int digit, count;
};
QWICK_DEVICE Scratch& scratch() { return *shared_as<Scratch>(); }

QWICK_DEVICE TokenKey best_of_lanes(TokenKey key) {
  const auto high = static_cast<Word>(key >> 32);
  const Word best = warp_max(high);
  return TokenKey{best} << 32 | warp_max(high == best ? static_cast<Word>(key) : 0);
}

QWICK_DEVICE TokenKey best_of_block(TokenKey key) {
  key = best_of_lanes(key);
  if (lane() == 0) scratch().of_warps[warp()] = key;
  sync_block();
  for (const TokenKey other : scratch().of_warps) key = larger(key, other);
  sync_block();
  return key;
}

QWICK_DEVICE void adjust(const SamplingArguments& a, const ClockSwitch& clocks) {
  const StepOutput& output = a.outputs[block_x()];
  const int first = block_y() * kSegmentTokens;
  const float* logits = row_of(a.logits, block_x(), a.vocabulary);
  float* segment = shared_as<float>();
  const auto is_here = [&](int token) { return token >= first && token < first + kSegmentTokens; };
  const auto draft = [&](int index) { return real_token(a.pool[output.drafts.offset + index], a.kept_tokens); };
  const auto apply = [&](LogitAdjustment by) {
    if (!is_here(by.token)) return;
    for (int i = 0; i < output.drafts.size; ++i) by.uses += draft(i) == by.token ? 1 : 0;
    segment[by.token - first] = adjust_logit(logits[by.token], by, output.penalties);
  };
  const bool samples = output.samples != 0;
  begin_kernel(clocks);
  if (!samples) return;

  QWICK_UNROLL
  for (int start = 0; start < kSegmentTokens; start += kSamplingThreads) {
    const int i = start + thread_index();
    segment[i] = first + i < a.vocabulary ? logits[first + i] : NAN;
  }
  sync_block();
  for (int i = 0; thread_index() == 0 && i < output.drafts.size; ++i) apply({draft(i)});
  sync_block();
  const auto* adjustments = reinterpret_cast<const LogitAdjustment*>(a.pool + output.adjustments.offset);
  for (int i = thread_index(); i < output.adjustments.size; i += kSamplingThreads) apply(adjustments[i]);
  sync_block();
  for (int i = thread_index(); output.substitute == kNone && i < output.banned.size; i += kSamplingThreads) {
    if (const int token = a.pool[output.banned.offset + i]; is_here(token)) segment[token - first] = -FLT_MAX;
  }
  sync_block();

  const size_t start = (static_cast<size_t>(block_x()) * a.segments + block_y()) * kSegmentTokens;
  for (int run = warp() * kRunTokens; run < kSegmentTokens; run += block_warps() * kRunTokens) {
    const int at = run + 4 * lane();
    const auto four = load<Floats>(segment + at);
    const int word = (first + at) / 32;
    const Word beyond_mask = output.mask.size == 0 ? ~Word{0} : 0;
    const Word allowed = word < output.mask.size ? static_cast<Word>(a.pool[output.mask.offset + word]) : beyond_mask;
    Words ranks;
    TokenKey peak = 0;
    QWICK_UNROLL
    for (int i = 0; i < 4; ++i) {
      ranks.at[i] = to_rank((allowed >> (at + i) % 32 & 1) != 0 ? four.at[i] : NAN);
      peak = larger(peak, key_of(ranks.at[i], first + at + i));
    }
    store(a.ranks + start + at, ranks);
    peak = best_of_lanes(peak);
    if (lane() == 0) a.peaks[(start + run) / kRunTokens] = peak;
  }
}

// The first warp finds the highest digit at which the mass, summed from the top down, reaches `wanted`, or else 0.
QWICK_DEVICE void find_digit(Mass wanted) {
  constexpr int kEach = kDigits / kWarpThreads;
  const Mass* digits = scratch().digits + lane() * kEach;
  Mass own = 0;
  for (int i = 0; i < kEach; ++i) own += digits[i];
  Mass through = own;
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const int from = smaller(lane() + distance, kWarpThreads - 1);
    const Mass higher =
        Mass{shuffle(static_cast<Word>(through >> 32), from)} << 32 | shuffle(static_cast<Word>(through), from);
    through += lane() + distance < kWarpThreads ? higher : 0;
  }
  Mass above = through - own;
  if (above >= wanted || (through < wanted && lane() > 0)) return;
  int i = kEach - 1;
  while (i > 0 && above + digits[i] < wanted) above += digits[i--];
  scratch().digit = lane() * kEach + i;
  scratch().wanted = wanted - above;
}

// A radix select. It returns the highest key for which the keys from it up have the wanted mass, or 0 if all keys
// together have less.
template <class Key, class MassOf>
QWICK_DEVICE TokenKey find_cut(int count, const Key& key_at, const MassOf& mass_of, Mass wanted) {
  static_assert(kDigits == kSamplingThreads);
  TokenKey cut = 0;
  for (int shift = kKeyBits - 8; shift >= 0; shift -= 8) {
    scratch().digits[thread_index()] = 0;
    sync_block();
    // Most keys share their top digits, and would all contend for one counter, so a thread first sums equal digits.
    int digit = 0;
    Mass pending = 0;
    for (int i = thread_index(); i < count; i += kSamplingThreads) {
      const TokenKey key = key_at(i);
      if ((key ^ cut) >> shift >= kDigits) continue;
      const auto next = static_cast<int>(key >> shift & (kDigits - 1));
      if (next != digit && pending > 0) {
        atomic_add(scratch().digits + digit, pending);
        pending = 0;
      }
      digit = next;
      pending += mass_of(key);
    }
    if (pending > 0) atomic_add(scratch().digits + digit, pending);
    sync_block();
    if (warp() == 0) find_digit(wanted);
    sync_block();
    cut |= static_cast<TokenKey>(scratch().digit) << shift;
    wanted = scratch().wanted;
  }
  return cut;
}

QWICK_DEVICE int draw_with_noise(const SamplingArguments& a, const StepOutput& rule, TokenKey best) {
  const int row_tokens = a.segments * kSegmentTokens, runs = row_tokens / kRunTokens;
  const TokenKey* peaks = row_of(a.peaks, block_x(), runs);
  const Word* ranks = row_of(a.ranks, block_x(), row_tokens);
  int* candidates = row_of(a.candidates, block_x(), row_tokens);
  const auto one = [](TokenKey /*key*/) { return Mass{1}; };
  if (thread_index() == 0) scratch().total = scratch().count = 0;
  sync_block();

  // The k-th best token is at least as good as the k-th best peak, so few runs need to be looked at.
  TokenKey floor = TokenKey{to_rank(logit_of(best) - rule.temperature * rule.reach)} << kTokenBits;
  if (rule.top_k > 0 && rule.top_k <= runs) {
    floor = larger(floor, find_cut(runs, [&](int i) { return peaks[i]; }, one, rule.top_k));
  }
  for (int run = thread_index(); run < runs; run += kSamplingThreads) {
    for (int first = run * kRunTokens; peaks[run] >= floor && first < (run + 1) * kRunTokens; first += 32) {
      const auto some = load<Packet<Words, 8>>(ranks + first);
      QWICK_UNROLL
      for (int i = 0; i < 32; ++i) {
        if (key_of(some.at[i / 4].at[i % 4], first + i) >= floor)
          candidates[atomic_add(&scratch().count, 1)] = first + i;
      }
    }
  }
  sync_block();
  const int count = scratch().count;
  const auto key_at = [&](int i) { return key_of(ranks[candidates[i]], candidates[i]); };
  if (rule.top_k > 0 && rule.top_k < count) floor = find_cut(count, key_at, one, rule.top_k);

  const auto score_of = [&](TokenKey key) { return (logit_of(key) - logit_of(best)) / rule.temperature; };
  if (rule.top_p < 1) {
    const auto mass_of = [&](TokenKey key) {
      return key >= floor ? static_cast<Mass>(expf(score_of(key)) * 0x1p40F) : 0;
    };
    Mass own = 0;
    for (int i = thread_index(); i < count; i += kSamplingThreads) own += mass_of(key_at(i));
    if (own > 0) atomic_add(&scratch().total, own);
    sync_block();
    const auto wanted = static_cast<Mass>(static_cast<double>(scratch().total) * rule.top_p);
    floor = find_cut(count, key_at, mass_of, larger(wanted, Mass{1}));
  }

  TokenKey winner = 0;
  for (int i = thread_index(); i < count; i += kSamplingThreads) {
    const TokenKey key = key_at(i);
    if (key < floor) continue;
    const double score = score_of(key) - log(-log(uniform_noise(rule.noise_key, token_of(key))));
    winner = larger(winner, key_of(to_rank(static_cast<float>(score)), token_of(key)));
  }
  return token_of(best_of_block(winner));
}

QWICK_DEVICE void draw(const SamplingArguments& a, const ClockSwitch& clocks) {
  const StepOutput output = a.outputs[block_x()];
  begin_kernel(clocks);
  if (!output.samples) return;
  int token = output.forced;
  if (token == kNone) {
    const int runs = a.segments * kSegmentTokens / kRunTokens;
    TokenKey best = 0;
    for (int i = thread_index(); i < runs; i += kSamplingThreads)
      best = larger(best, row_of(a.peaks, block_x(), runs)[i]);
    best = best_of_block(best);
    if (fabsf(logit_of(best)) <= FLT_MAX)
      token = output.temperature == 0 ? token_of(best) : draw_with_noise(a, output, best);
    bool is_banned = false;
    for (int i = thread_index(); i < output.banned.size; i += kSamplingThreads) {
      is_banned = is_banned || a.pool[output.banned.offset + i] == token;
    }
    if (output.substitute != kNone && sync_block_and_ask_any(is_banned)) token = output.substitute;
  }
  if (thread_index() > 0) return;
  // Even logits that are not numbers must leave a token that a later step can embed.
  if (output.kept_at != kNone) a.kept_tokens[output.kept_at] = larger(token, 0);
  if (output.result_at == kNone) return;
  a.results[output.result_at].token = token;
  a.results[output.result_at].is_draft_right = token == real_token(output.next_token, a.kept_tokens) ? 1 : 0;
}

// A lane's four logits of a run, before any adjustment.
struct RunPart {
  float logits[4];
  int first;

  QWICK_DEVICE RunPart(const SamplingArguments& a, int run) : first(run * kRunTokens + 4 * lane()) {
    QWICK_UNROLL
    for (int i = 0; i < 4; ++i) {
      logits[i] = first + i < a.vocabulary ? row_of(a.logits, block_x(), a.vocabulary)[first + i] : NAN;
    }
  }

  // The whole warp must call this.
  QWICK_DEVICE TokenKey best_below(TokenKey limit) const {
    TokenKey best = 0;
    QWICK_UNROLL
    for (int i = 0; i < 4; ++i) {
      const TokenKey key = key_of(to_rank(logits[i]), first + i);
      best = key < limit ? larger(best, key) : best;
    }
    return best_of_lanes(best);
  }
};

QWICK_DEVICE int runs_of(const SamplingArguments& a) { return a.segments * kSegmentTokens / kRunTokens; }
QWICK_DEVICE float* run_sums_of(const SamplingArguments& a) {
  return row_of(reinterpret_cast<float*>(a.ranks), block_x(), runs_of(a));
}

// Finds each run's best token, and the sum of its exponentials relative to that token's.
QWICK_DEVICE void sum_runs(const SamplingArguments& a, const ClockSwitch& clocks) {
  constexpr int kRuns = kSegmentTokens / kRunTokens;
  const bool is_wanted = a.outputs[block_x()].alternatives != kNone;
  begin_kernel(clocks);
  for (int run = block_y() * kRuns + warp(); is_wanted && run < (block_y() + 1) * kRuns; run += block_warps()) {
    const RunPart part(a, run);
    const TokenKey peak = part.best_below(~TokenKey{0});
    float sum = 0;
    QWICK_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (part.first + i < a.vocabulary && part.logits[i] != -INFINITY) sum += expf(part.logits[i] - logit_of(peak));
    }
    sum = sum_of_lanes(sum);
    if (lane() > 0) continue;
    row_of(a.peaks, block_x(), runs_of(a))[run] = peak;
    run_sums_of(a)[run] = sum;
  }
}

// Each thread looks after some runs' peaks. When a peak has been listed, the next best of its run takes its place.
QWICK_DEVICE void score(const SamplingArguments& a, const ClockSwitch& clocks) {
  const StepOutput output = a.outputs[block_x()];
  const float* logits = row_of(a.logits, block_x(), a.vocabulary);
  TokenKey* peaks = row_of(a.peaks, block_x(), runs_of(a));
  begin_kernel(clocks);
  if (output.alternatives == kNone) return;
  OutputResult& result = a.results[output.result_at];
  const auto own_best = [&] {
    TokenKey best = 0;
    for (int run = thread_index(); run < runs_of(a); run += kSamplingThreads) best = larger(best, peaks[run]);
    return best;
  };
  TokenKey own = own_best();
  const float largest = logit_of(best_of_block(own));

  float sum = 0;
  for (int run = thread_index(); run * kRunTokens < a.vocabulary; run += kSamplingThreads) {
    sum = fmaf(run_sums_of(a)[run], expf(logit_of(peaks[run]) - largest), sum);
  }
  sum = sum_of_lanes(sum);
  if (lane() == 0) scratch().sums[warp()] = sum;
  sync_block();
  sum = 0;
  for (const float part : scratch().sums) sum += part;
  const float normalizer = largest + logf(sum);

  if (thread_index() == 0) {
    result.logprob = logits[output.scored_token != kNone ? output.scored_token : larger(result.token, 0)] - normalizer;
  }
  for (int place = 0; place < output.alternatives; ++place) {
    const TokenKey best = best_of_block(own);
    const bool exists = best >> kTokenBits != 0;
    if (thread_index() == 0) {
      result.top_tokens[place] = exists ? token_of(best) : 0;
      result.top_logprobs[place] = exists ? logit_of(best) - normalizer : -INFINITY;
    }
    const int run = token_of(best) / kRunTokens, owner = run % kSamplingThreads;
    if (!exists || warp() != owner / kWarpThreads) continue;
    const TokenKey next = RunPart(a, run).best_below(best);
    if (thread_index() != owner) continue;
    peaks[run] = next;
    own = own_best();
  }
}

}  // namespace

Kernel<SamplingArguments> adjust_kernel() { return kernel_of<SamplingArguments, adjust, kSamplingThreads>(); }
Kernel<SamplingArguments> sum_runs_kernel() { return kernel_of<SamplingArguments, sum_runs, kSamplingThreads>(); }
Kernel<SamplingArguments> draw_kernel() { return kernel_of<SamplingArguments, draw, kSamplingThreads>(); }
Kernel<SamplingArguments> logprobs_kernel() { return kernel_of<SamplingArguments, score, kSamplingThreads>(); }

}  // namespace qwick::cuda
