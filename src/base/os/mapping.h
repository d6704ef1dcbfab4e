#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "base/os/file.h"

namespace qwick {

inline constexpr size_t kHugePageBytes = 2 << 20;
// Tells whether the system gives huge pages to a program that asks for them.
bool has_huge_pages();

// Page-aligned memory that takes no physical pages until it is touched.
class Mapping {
 public:
  Mapping() = default;
  static Mapping read_only(const File& file);
  static Mapping zeroed(size_t size);
  // As zeroed(), for memory that will all be used. Reading it in huge pages spares walks through the page tables.
  static Mapping in_huge_pages(size_t size);
  // As zeroed(), for memory of which much may never be used. Windows charges all that it has promised against a limit
  // for the whole machine, so here nothing is promised, and a part must be committed before it is touched.
  static Mapping reserved(size_t size);

  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  // Makes this part of a reserved mapping usable, or throws. What is committed already keeps its contents.
  void commit(size_t offset, size_t size) const;
  // Gives the whole pages in this part of a reserved mapping back to the system. They may be committed again.
  void discard(size_t offset, size_t size) const;
  // Moves the pages over those at `place`, in one step that other threads cannot see. Returns false if that failed.
  bool move_over(const void* place);
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  Mapping(void* address, size_t size) : bytes_(static_cast<std::byte*>(address), size) {}

  std::span<std::byte> bytes_;
};

// From now on, a read from a page that a mapped file can no longer give calls `repair`, which may take no lock. The
// read is tried again if that returns true. Call this only once.
void catch_read_faults(bool (*repair)(const void* address));
// Puts zeros in place of a whole read-only mapping. It is for `repair` to call, and returns false if it fails.
bool replace_with_zeros(std::byte* mapping, size_t size);

}  // namespace qwick
