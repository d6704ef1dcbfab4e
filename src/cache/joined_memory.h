#pragma once

#include <utility>
#include <vector>

#include "ops/cache_memory.h"

namespace qwick {

// The pages and slots of a model whose layers lie on several devices. Each device holds its own layers' part of every
// page and slot under the same id, and the bytes of a whole one are those parts end to end.
class JoinedMemory final : public CacheMemory {
 public:
  explicit JoinedMemory(std::vector<CacheMemory*> parts) : parts_(std::move(parts)) {}

  size_t page_bytes() const override { return total_bytes(CacheUnit::kPage); }
  size_t slot_bytes() const override { return total_bytes(CacheUnit::kSlot); }

  void allocate_cache(int pages, int slots) override;
  void discard(CacheUnit unit, std::int32_t id) override;
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override;
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override;
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override;

 private:
  size_t total_bytes(CacheUnit unit) const;
  template <class Byte, class Transfer>
  void for_each_piece(CacheUnit unit, size_t offset, std::span<Byte> bytes, const Transfer& transfer) const;

  std::vector<CacheMemory*> parts_;
};

}  // namespace qwick
