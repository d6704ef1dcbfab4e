#pragma once

#include "backends/cpu/kernels/generic/vectors.h"
#include "backends/cpu/kernels/kernels.h"

namespace qwick::cpu {

// Prefetches a run of memory ahead of a reader who goes through it in order.
//
// The hardware follows each 4 KiB page on its own, and only so far ahead, so one stream leaves much of a core's
// bandwidth unused. This fetches a window of eight pages side by side, a line of each in turn, while the window before
// it is being read. On Ice Lake that raises a core from 12.6 to 18 GB/s.
template <class S>
class Lookahead {
 public:
  // `reach` is how far beyond its place the reader may look.
  QWICK_INLINE Lookahead(const Run& run, const std::byte* place, size_t reach = 0)
      : begin_(run.begin), size_(run.end - run.begin), due_(place - run.begin + reach + kWindowBytes) {
    // Whoever read the start of the run has kept up.
    fetched_ = place == run.begin ? 0 : (due_ + kStepBytes - 1) / kStepBytes * kStepBytes;
    advance(0);
  }

  QWICK_INLINE void advance(size_t bytes) {
    for (due_ += bytes; fetched_ < due_; fetched_ += kStepBytes) {
      const size_t first = fetched_ / kWindowBytes * kWindowBytes + fetched_ % kWindowBytes / kPages;
      if (first + kWindowBytes - kPageBytes < size_) [[likely]] {
        QWICK_UNROLL for (size_t page = 0; page < kPages; ++page)
            __builtin_prefetch(begin_ + first + page * kPageBytes);
      } else {
        for (size_t line = first; line < size_; line += kPageBytes) __builtin_prefetch(begin_ + line);
      }
    }
  }

 private:
  static constexpr size_t kPages = 8;
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kWindowBytes = kPages * kPageBytes;
  static constexpr size_t kStepBytes = kPages * 64;

  const std::byte* begin_;
  size_t size_;
  size_t due_;
  size_t fetched_ = 0;
};

}  // namespace qwick::cpu
