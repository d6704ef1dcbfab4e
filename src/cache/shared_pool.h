#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"

namespace qwick {

// Counts the holders of each page, or of each slot. The last id freed is the first taken again, so that memory which
// was never needed is never touched.
class SharedPool {
 public:
  explicit SharedPool(int size) : holders_(size) {
    for (int id = size - 1; id >= 0; --id) free_.push_back(id);
  }

  int size() const { return static_cast<int>(holders_.size()); }
  int free_count() const { return static_cast<int>(free_.size()); }
  int holders(std::int32_t id) const { return holders_[id]; }

  std::int32_t take() {
    QWICK_ASSERT(!free_.empty());
    const std::int32_t id = free_.back();
    free_.pop_back();
    holders_[id] = 1;
    return id;
  }
  void share(std::int32_t id) { ++holders_[id]; }
  void drop(std::int32_t id) {
    QWICK_ASSERT(holders_[id] > 0);
    if (--holders_[id] == 0) free_.push_back(id);
  }

 private:
  std::vector<int> holders_;
  std::vector<std::int32_t> free_;
};

}  // namespace qwick
