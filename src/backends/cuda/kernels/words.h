#pragma once

#include <cstdint>

namespace qwick::cuda {

using Word = std::uint32_t;  // four bytes, or two halves with the first in the low bits

// What one thread moves at once.
template <class T, int kSize>
struct alignas(sizeof(T) * kSize) Packet {
  T at[kSize];
};
using Words = Packet<Word, 4>;
using WordPair = Packet<Word, 2>;
using Floats = Packet<float, 4>;
using FloatPair = Packet<float, 2>;

// The tensor cores multiply 16 x 32 halves by 8 x 32, and add the 16 x 8 results to floats. Lane 4g + t holds
//  - of the first, rows g (upper) and g + 8 (lower), and of the second, row g: in word w, columns 8w + 2t and the next;
//  - of the results, columns 2t and 2t + 1 of row g, and then the same of row g + 8.
struct Fragment {
  Words upper, lower;
};

}  // namespace qwick::cuda
