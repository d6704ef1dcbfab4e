#pragma once

#include <vector>

#include "backends/khronos/arena.h"

namespace qwick::khronos {

// Stores all pages, or all slots. A kernel can reach only so much of a buffer, so each part of a unit, such as one
// layer's keys, has a buffer range of its own, called a buffer, that holds that part of every unit.
class CacheBuffers {
 public:
  explicit CacheBuffers(Device& device) : device_(device), memory_(device) {}

  void add_parts(int count, size_t bytes_each) { part_bytes_.insert(part_bytes_.end(), count, bytes_each); }
  size_t unit_bytes() const;
  // Returns the most units that the device's limit on buffer size allows.
  int most_units() const;
  void allocate(int units);

  int units() const { return units_; }
  Range operator[](size_t part) const { return buffers_[part]; }

  void copy(int from, int to) const;
  // A unit's bytes are its parts, end to end.
  void save(int unit, size_t offset, std::span<std::byte> to) const;
  void restore(int unit, size_t offset, std::span<const std::byte> from) const;

 private:
  Range part_of(int unit, size_t part) const {
    return buffers_[part].part(unit * part_bytes_[part], part_bytes_[part]);
  }
  template <class Transfer, class Byte>
  std::vector<Transfer> transfers(int unit, size_t offset, std::span<Byte> host) const;

  Device& device_;
  Arena memory_;
  std::vector<size_t> part_bytes_;
  std::vector<Range> buffers_;
  int units_ = 0;
};

}  // namespace qwick::khronos
