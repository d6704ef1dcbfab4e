#pragma once

#include <cstddef>
#include <span>

#include "base/os/file.h"

namespace qwick {

// Page-aligned memory that costs nothing until it is touched.
class Mapping {
 public:
  Mapping() = default;
  static Mapping read_only(const File& file);
  static Mapping zeroed(size_t size);

  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  // Gives the whole pages in this part of a zeroed mapping back to the system. They may be used again.
  void discard(size_t offset, size_t size) const;
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  Mapping(size_t size, int protection, int flags, int descriptor);

  std::span<std::byte> bytes_;
};

}  // namespace qwick
