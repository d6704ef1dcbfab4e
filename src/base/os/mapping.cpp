#include "base/os/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace qwick {

Mapping::Mapping(size_t size, int protection, int flags, int descriptor) {
  if (size == 0) return;
  void* address = mmap(nullptr, size, protection, flags, descriptor, 0);
  if (address == MAP_FAILED) {
    const int code = errno;
    fail(code == ENOMEM ? ErrorKind::kOutOfMemory : ErrorKind::kIo, "cannot map {} of memory: {}{}", format_bytes(size),
         std::generic_category().message(code), code == ENOMEM ? "; use a smaller model or context" : "");
  }
  bytes_ = {static_cast<std::byte*>(address), size};
}

Mapping Mapping::read_only(const File& file) {
  Mapping mapping(file.size(), PROT_READ, MAP_PRIVATE, file.descriptor());
  // Walking page tables slows a sweep over the weights, most of all in a virtual machine. A refusal does no harm.
  madvise(mapping.data(), mapping.size(), MADV_HUGEPAGE);
  return mapping;
}

Mapping Mapping::zeroed(size_t size) {
  return {size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1};
}

Mapping::Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

void Mapping::discard(size_t offset, size_t size) const {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t begin = (offset + page - 1) / page * page, end = (offset + size) / page * page;
  if (begin < end) madvise(data() + begin, end - begin, MADV_DONTNEED);
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace qwick
