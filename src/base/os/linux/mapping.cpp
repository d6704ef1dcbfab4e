#include "base/os/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/error.h"
#include "base/os/linux/kernel_file.h"
#include "base/os/linux/posix.h"

namespace qwick {
namespace {

void* map(size_t size, int protection, int flags, int descriptor) {
  if (size == 0) return nullptr;
  void* address = mmap(nullptr, size, protection, flags, descriptor, 0);
  if (address != MAP_FAILED) return address;
  const int code = errno;
  fail(code == ENOMEM ? ErrorKind::kOutOfMemory : ErrorKind::kIo, "cannot map {} of memory: {}{}", format_bytes(size),
       std::generic_category().message(code), code == ENOMEM ? "; use a smaller model or context" : "");
}

bool (*repair_fault)(const void* address) = nullptr;
struct sigaction earlier_bus_action;

void on_bus_error(int signal, siginfo_t* info, void* context) {
  if (repair_fault(info->si_addr)) return;
  if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0) return earlier_bus_action.sa_sigaction(signal, info, context);
  sigaction(signal, &earlier_bus_action, nullptr);
  raise(signal);
}

}  // namespace

Mapping Mapping::read_only(const File& file) {
  const size_t size = file.size();
  Mapping mapping(map(size, PROT_READ, MAP_PRIVATE, descriptor_of(file)), size);
  // Walking page tables slows a sweep over the weights, most of all in a virtual machine. A refusal does no harm.
  madvise(mapping.data(), mapping.size(), MADV_HUGEPAGE);
  return mapping;
}

Mapping Mapping::zeroed(size_t size) {
  return {map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1), size};
}

Mapping Mapping::reserved(size_t size) { return zeroed(size); }

// Linux commits a page when it is first touched.
void Mapping::commit(size_t /*offset*/, size_t /*size*/) const {}

Mapping Mapping::in_huge_pages(size_t size) {
  // Older kernels do not align a mapping for huge pages by themselves.
  Mapping mapping = zeroed(size + kHugePageBytes);
  const size_t page = sysconf(_SC_PAGESIZE), whole = (size + page - 1) / page * page;
  const size_t lead = -reinterpret_cast<std::uintptr_t>(mapping.data()) % kHugePageBytes;
  if (lead > 0) munmap(mapping.data(), lead);
  munmap(mapping.data() + lead + whole, kHugePageBytes - lead);
  mapping.bytes_ = mapping.bytes_.subspan(lead, size);
  madvise(mapping.data(), size, MADV_HUGEPAGE);
  return mapping;
}

bool Mapping::move_over(const void* place) {
  mprotect(data(), size(), PROT_READ);
  if (mremap(data(), size(), size(), MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) return false;
  bytes_ = {};
  return true;
}

bool has_huge_pages() {
  const KernelFile setting("/sys/kernel/mm/transparent_hugepage/enabled");
  return !setting.lines().empty() && std::ranges::count(setting.lines()[0], "[never]") == 0;
}

void Mapping::discard(size_t offset, size_t size) const {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t begin = (offset + page - 1) / page * page, end = (offset + size) / page * page;
  if (begin < end) madvise(data() + begin, end - begin, MADV_DONTNEED);
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void catch_read_faults(bool (*repair)(const void* address)) {
  repair_fault = repair;
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, &earlier_bus_action);
}

bool replace_with_zeros(std::byte* mapping, size_t size) {
  return mmap(mapping, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

}  // namespace qwick
