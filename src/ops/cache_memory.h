#pragma once

#include <cstddef>

#include "ops/batch.h"

namespace qwick {

// The pages and slots of a back end: all that the cache needs of it.
class CacheMemory {
 public:
  virtual ~CacheMemory() = default;

  virtual size_t page_bytes() const = 0;
  virtual size_t slot_bytes() const = 0;  // 0 if the model has no recurrent state
  virtual void allocate_cache(int pages, int slots) = 0;
  virtual void copy_page(PageId from, PageId to) = 0;
  virtual void copy_slot(SlotId from, SlotId to) = 0;
};

}  // namespace qwick
