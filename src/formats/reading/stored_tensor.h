#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/os/file.h"
#include "formats/reading/encoding.h"

namespace qwick {

// A tensor as a source file's header declares it.
struct StoredTensor {
  std::string name;
  std::string type;
  const Encoding* encoding = nullptr;  // null for a type that we lack, which is an error only if the tensor is needed
  std::vector<std::uint64_t> shape;    // outermost first
  std::shared_ptr<const File> file;
  std::uint64_t offset = 0;  // from the start of the file's data, until place_tensors() makes it absolute
  int element_bytes = 0;     // for a type that has no encoding because other tensors give it its meaning

  // Returns the size, or zero for a type that we lack. Throws if the shape overflows or does not suit the type.
  std::uint64_t bytes() const;

  // `first` and `count` are in elements, and the offset must be absolute and checked. read_floats() is for float types.
  std::vector<std::uint8_t> read_bytes(std::uint64_t first, std::uint64_t count) const;
  std::vector<float> read_floats(std::uint64_t first, std::uint64_t count) const;
  std::vector<float> read_floats() const { return read_floats(0, bytes() / encoding->unit_bytes); }
  // Reads all the bytes at once, for a matrix that is stored transposed and so cannot be read a few rows at a time.
  std::vector<std::uint8_t> read_whole() const;

  bool holds_floats() const { return encoding != nullptr && is_float(encoding->format); }
  // Throws unless the tensor lies inside its file, taking `offset` as absolute.
  void require_inside_file() const;
  // Axes of size one are ignored, since file types disagree on whether a convolution is [C, 1, 4] or [C, 4].
  void require_shape(std::vector<std::uint64_t> expected) const;

  // `problem` completes "tensor <name>".
  [[noreturn]] void fail_because(ErrorKind kind, std::string_view problem) const;
};

// Checks that one file's tensors lie inside it and apart, and makes their offsets absolute.
void place_tensors(std::span<StoredTensor> tensors, std::uint64_t data_start);

bool is_all_zeros(std::span<const float> values);

std::string format_shape(std::span<const std::uint64_t> shape);

}  // namespace qwick
