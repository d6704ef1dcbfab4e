#include "base/os/mapping.h"

#include <mutex>

#include "base/error.h"
#include "base/os/windows/win32.h"

namespace qwick {
namespace {

constexpr size_t kPageBytes = 4096;

void* allocate(void* address, size_t size, DWORD type) {
  if (size == 0) return nullptr;
  if (void* allocated = VirtualAlloc(address, size, type, PAGE_READWRITE)) return allocated;
  fail(ErrorKind::kOutOfMemory, "cannot map {} of memory: {}; use a smaller model or context, or a larger paging file",
       format_bytes(size), last_error().message());
}

DWORD type_of(const void* address) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(address, &region, sizeof(region));
  return region.Type;
}

bool (*repair_fault)(const void* address) = nullptr;

// While one thread replaces a mapping, others find nothing at its addresses. So their access violations count too.
LONG CALLBACK on_exception(EXCEPTION_POINTERS* exception) {
  const EXCEPTION_RECORD& record = *exception->ExceptionRecord;
  const bool is_failed_read =
      (record.ExceptionCode == EXCEPTION_IN_PAGE_ERROR || record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION) &&
      record.ExceptionInformation[0] == EXCEPTION_READ_FAULT;
  return is_failed_read && repair_fault(std::bit_cast<const void*>(record.ExceptionInformation[1]))
             ? EXCEPTION_CONTINUE_EXECUTION
             : EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

// Large pages need a privilege that users do not have.
bool has_huge_pages() { return false; }

Mapping Mapping::read_only(const File& file) {
  const size_t size = file.size();
  if (size == 0) return {};
  const OwnedHandle section(CreateFileMappingW(handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* address = section ? MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size) : nullptr;
  if (address == nullptr) fail_to("map", file.path(), last_error());
  return {address, size};
}

Mapping Mapping::zeroed(size_t size) { return {allocate(nullptr, size, MEM_RESERVE | MEM_COMMIT), size}; }

Mapping Mapping::in_huge_pages(size_t size) { return zeroed(size); }

Mapping Mapping::reserved(size_t size) { return {allocate(nullptr, size, MEM_RESERVE), size}; }

Mapping::~Mapping() {
  if (bytes_.empty()) return;
  type_of(data()) == MEM_MAPPED ? UnmapViewOfFile(data()) : VirtualFree(data(), 0, MEM_RELEASE);
}

void Mapping::commit(size_t offset, size_t size) const { allocate(data() + offset, size, MEM_COMMIT); }

void Mapping::discard(size_t offset, size_t size) const {
  const size_t begin = (offset + kPageBytes - 1) / kPageBytes * kPageBytes,
               end = (offset + size) / kPageBytes * kPageBytes;
  if (begin < end) VirtualFree(data() + begin, end - begin, MEM_DECOMMIT);
}

// Windows cannot replace a part of a file's view.
bool Mapping::move_over(const void* /*place*/) { return false; }

void catch_read_faults(bool (*repair)(const void* address)) {
  repair_fault = repair;
  AddVectoredExceptionHandler(FALSE, on_exception);
}

// The handler runs on the thread that has faulted, as ordinary code does, so here it may wait for another's repair.
bool replace_with_zeros(std::byte* mapping, size_t size) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (type_of(mapping) == MEM_PRIVATE) return true;
  return UnmapViewOfFile(mapping) != 0 &&
         VirtualAlloc(mapping, size, MEM_RESERVE | MEM_COMMIT, PAGE_READONLY) != nullptr;
}

}  // namespace qwick
