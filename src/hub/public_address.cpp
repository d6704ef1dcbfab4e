#include "hub/public_address.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace qwick {
namespace {

struct Range {
  std::array<std::uint8_t, 12> start;
  int bits;

  bool holds(std::span<const std::uint8_t> address) const {
    for (int bit = 0; bit < bits; ++bit) {
      if ((address[bit / 8] ^ start[bit / 8]) >> (7 - bit % 8) != 0) return false;
    }
    return true;
  }
};

bool is_in(std::span<const Range> ranges, std::span<const std::uint8_t> address) {
  return std::ranges::any_of(ranges, [&](const Range& range) { return range.holds(address); });
}

// These ranges come from IANA's registries of special-purpose addresses.
constexpr Range kReserved4[] = {{{0}, 8},
                                {{10}, 8},
                                {{100, 64}, 10},
                                {{127}, 8},
                                {{169, 254}, 16},
                                {{172, 16}, 12},
                                {{192, 0, 0}, 24},
                                {{192, 0, 2}, 24},
                                {{192, 88, 99}, 24},
                                {{192, 168}, 16},
                                {{198, 18}, 15},
                                {{198, 51, 100}, 24},
                                {{203, 0, 113}, 24},
                                {{224}, 3}};
// Mapped and NAT64 addresses end in an IPv4 one.
constexpr Range kHoldingIpv4[] = {{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}, 96}, {{0, 0x64, 0xFF, 0x9B}, 96}};
constexpr Range kGlobal6 = {{0x20}, 3};
constexpr Range kReserved6[] = {
    {{0x20, 0x01}, 23}, {{0x20, 0x01, 0x0D, 0xB8}, 32}, {{0x20, 0x02}, 16}, {{0x3F, 0xFF}, 20}};

}  // namespace

bool is_public_address(const IpAddress& address) {
  const std::span bytes(address);
  if (bytes.size() == 4) return !is_in(kReserved4, bytes);
  if (is_in(kHoldingIpv4, bytes)) return !is_in(kReserved4, bytes.last(4));
  return kGlobal6.holds(bytes) && !is_in(kReserved6, bytes);
}

}  // namespace qwick
