#include "ops/unit_pool.h"

namespace qwick {

UnitPool::UnitPool(int count, size_t unit_bytes)
    : memory_(Mapping::reserved(count * unit_bytes)), unit_bytes_(unit_bytes), is_committed_(count) {}

std::span<std::byte> UnitPool::use(std::int32_t id) const {
  if (unit_bytes_ == 0) return {};
  if (!is_committed_[id]) {
    memory_.commit(id * unit_bytes_, unit_bytes_);
    is_committed_[id] = true;
  }
  return {address(id), unit_bytes_};
}

void UnitPool::discard(std::int32_t id) {
  if (unit_bytes_ == 0) return;
  is_committed_[id] = false;
  memory_.discard(id * unit_bytes_, unit_bytes_);
}

}  // namespace qwick
