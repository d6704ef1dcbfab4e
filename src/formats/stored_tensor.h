#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "formats/encoding.h"

namespace qwick {

// A tensor as a source file's header declares it.
struct StoredTensor {
  std::string name;
  std::string type;
  const Encoding* encoding = nullptr;  // null for a type that we lack, which is an error only if the tensor is needed
  std::vector<std::uint64_t> shape;    // outermost first
  std::shared_ptr<const File> file;
  std::uint64_t offset = 0;  // from the start of the file's data, until place_tensors() makes it absolute

  // Throws if the shape overflows or does not suit the type. Zero for a type that we lack.
  std::uint64_t bytes() const;

  // `problem` completes "tensor <name>".
  [[noreturn]] void fail_because(ErrorKind kind, std::string_view problem) const;
};

// Checks that one file's tensors lie inside it and apart, and makes their offsets absolute.
void place_tensors(std::span<StoredTensor> tensors, std::uint64_t data_start);

std::string format_shape(std::span<const std::uint64_t> shape);

}  // namespace qwick
