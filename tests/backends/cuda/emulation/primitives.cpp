#include "backends/cuda/emulation/primitives.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/error.h"
#include "quant/half.h"

// The arithmetic of a GPU is most of the work here, and touches none of the kernels' memory.
#define QWICK_UNCHECKED __attribute__((no_sanitize("address", "undefined")))

namespace qwick::cuda {
namespace {

using emulation::meet_warp;
using emulation::Offer;
using emulation::Offers;
using emulation::own_offer;

struct HalfTable {
  HalfTable() noexcept {
    for (int bits = 0; bits < 1 << 16; ++bits) values[bits] = half_to_float(bits);
  }
  float values[1 << 16];
};
const HalfTable kHalves;

QWICK_UNCHECKED void multiply_offers(Offers& all) {
  auto* offers = reinterpret_cast<Offer*>(&all);
  float a[16][32], b[32][8];
  for (int lane = 0; lane < kWarpThreads; ++lane) {
    for (int i = 0; i < 8; ++i) {
      const int g = lane / 4, w = i / 2, column = 8 * w + lane % 4 * 2 + i % 2, shift = i % 2 * 16;
      a[g][column] = kHalves.values[offers[lane].a.upper.at[w] >> shift & 0xFFFF];
      a[g + 8][column] = kHalves.values[offers[lane].a.lower.at[w] >> shift & 0xFFFF];
      b[column][g] = kHalves.values[offers[lane].b.at[w] >> shift & 0xFFFF];
    }
  }
  for (int row = 0; row < 16; ++row) {
    float sums[8] = {};
    for (int column = 0; column < 32; ++column) {
      for (int n = 0; n < 8; ++n) sums[n] += a[row][column] * b[column][n];
    }
    for (int n = 0; n < 8; ++n) offers[row % 8 * 4 + n / 2].sums[row / 8 * 2 + n % 2] += sums[n];
  }
}

}  // namespace

void sync_warp() {
  meet_warp([](Offers& /*offers*/) {});
}

Word shuffle(Word value, int from_lane) {
  Offer& own = own_offer();
  own.value = value;
  own.lane = from_lane;
  meet_warp([](Offers& offers) {
    for (Offer& offer : offers) offer.result = offers.at(offer.lane).value;
  });
  return own.result;
}

Word warp_max(Word value) {
  Offer& own = own_offer();
  own.value = value;
  meet_warp([](Offers& offers) {
    const Word largest = std::ranges::max_element(offers, {}, &Offer::value)->value;
    for (Offer& offer : offers) offer.result = largest;
  });
  return own.result;
}

void multiply_fragments(const Fragment& a, const Words& b, float (&sums)[4]) {
  Offer& own = own_offer();
  own.a = a;
  own.b = b;
  for (int i = 0; i < 4; ++i) own.sums[i] = sums[i];
  meet_warp(multiply_offers);
  for (int i = 0; i < 4; ++i) sums[i] = own.sums[i];
}

Words load_fragment(const std::byte* eight_columns) {
  Offer& own = own_offer();
  own.address = eight_columns;
  meet_warp([](Offers& offers) {
    for (int from = 0; from < kWarpThreads; ++from) {
      const Words row = *reinterpret_cast<const Words*>(offers[from].address);
      for (int t = 0; t < 4; ++t) offers[from % 8 * 4 + t].b.at[from / 8] = row.at[t];
    }
  });
  return own.b;
}

Nanoseconds now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void prefetch_line(const void* from) { [[maybe_unused]] const char touched = *static_cast<const volatile char*>(from); }

void prefetch_run(const void* from, int bytes) {
  QWICK_ASSERT(bytes > 0 && bytes % 16 == 0 && reinterpret_cast<std::uintptr_t>(from) % 16 == 0);
  prefetch_line(from);
  prefetch_line(static_cast<const char*>(from) + bytes - 1);
}

QWICK_UNCHECKED Word permute_bytes(Word low, Word high, Word selector) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  Word result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const Word byte = bytes >> (selector & 7) * 8 & 0xFF;
    result |= ((selector & 8) == 0 ? byte : byte >> 7 != 0 ? 0xFF : 0) << 8 * i;
  }
  return result;
}

Word to_halves(float first, float second) { return float_to_half(first) | Word{float_to_half(second)} << 16; }

float from_half(Half bits) { return kHalves.values[bits]; }

Word multiply_add_halves(Word a, Word b, Word c) {
  const auto one = [&](int shift) -> Word {
    return float_to_half(from_half(a >> shift) * from_half(b >> shift) + from_half(c >> shift));
  };
  return one(0) | one(16) << 16;
}

}  // namespace qwick::cuda
