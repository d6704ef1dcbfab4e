// Replaces the allocator, so that tests can tell when a number from a damaged file reaches it.

#include <atomic>
#include <cstdlib>
#include <new>

#include "formats/allocations.h"

namespace {

std::atomic<size_t> largest_allocation = 0;

}  // namespace

size_t qwick::test::take_largest_allocation() { return largest_allocation.exchange(0); }

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  size_t seen = largest_allocation;
  while (size > seen && !largest_allocation.compare_exchange_weak(seen, size)) {
  }
  return std::malloc(size == 0 ? 1 : size);
}

void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
