#include "cache/cache_file.h"

#include <algorithm>
#include <map>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/file.h"
#include "base/os/folders.h"

// The file is a header, the entries, and a length of 0. An entry is its length, its scope, its tokens, a number for
// each of its pages, the contents of the pages whose numbers are new, and its slot. Each part is followed by a checksum
// of all that has come so far.
namespace qwick {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMagic = 0x3248434B'43495751;  // "QWICKCH2"
constexpr size_t kPieceBytes = 1 << 20;
constexpr size_t kPageIdBytes = sizeof(std::int32_t) * (kPageTokens + 1);  // its tokens and its number
constexpr size_t kSumBytes = sizeof(std::uint64_t);

struct Header {
  std::uint64_t magic = kMagic;
  std::uint64_t identity = 0;
};

struct Interrupted {};

std::uint64_t extend_sum(std::uint64_t sum, std::span<const std::byte> bytes) {
  return (sum ^ checksum(bytes)) * 0x9E3779B97F4A7C15;
}

template <class Move>
void for_each_piece(const CacheMemory& memory, CacheUnit unit, std::vector<std::byte>& buffer, const Move& move) {
  for (size_t offset = 0; offset < memory.bytes(unit); offset += kPieceBytes) {
    buffer.resize(std::min(kPieceBytes, memory.bytes(unit) - offset));
    move(offset);
  }
}

class Writer {
 public:
  Writer(File& file, const CacheMemory& memory, const std::function<bool()>& interrupted)
      : file_(file), memory_(memory), interrupted_(interrupted) {}

  std::uint64_t size() const { return offset_; }

  template <class T>
  void write(std::span<const T> values) {
    if (interrupted_()) throw Interrupted();
    sum_ = extend_sum(sum_, std::as_bytes(values));
    file_.write(offset_, std::as_bytes(values));
    file_.write(offset_ + values.size_bytes(), std::as_bytes(std::span(&sum_, 1)));
    offset_ += values.size_bytes() + kSumBytes;
  }

  // Without recurrent state, any prefix of an entry is a valid entry too, so an entry is shortened until it fits.
  void write_what_fits(std::span<const Token> tokens, Lease entry, std::uint64_t max_bytes) {
    while (size() + entry_bytes(entry) > max_bytes) {
      if (entry.slot != kNoSlot) return;
      const size_t excess_pages =
          (size() + entry_bytes(entry) - max_bytes) / (unit_bytes(CacheUnit::kPage) + kPageIdBytes);
      entry.pages.resize(entry.pages.size() - std::clamp<size_t>(excess_pages, 1, entry.pages.size()));
      entry.length = static_cast<int>(entry.pages.size()) * kPageTokens;
      if (count_new_pages(entry) == 0) return;
    }
    write_entry(tokens.first(entry.length), entry);
  }

 private:
  std::uint64_t unit_bytes(CacheUnit unit) const {
    return memory_.bytes(unit) + (memory_.bytes(unit) + kPieceBytes - 1) / kPieceBytes * kSumBytes;
  }

  std::uint64_t count_new_pages(const Lease& entry) const {
    return std::ranges::count_if(entry.pages, [&](PageId page) { return !numbers_.contains(page); });
  }

  std::uint64_t entry_bytes(const Lease& entry) const {
    return sizeof(std::int32_t) * (1 + entry.length + entry.pages.size()) + sizeof(CacheScope) + 4 * kSumBytes +
           count_new_pages(entry) * unit_bytes(CacheUnit::kPage) +
           (entry.slot != kNoSlot ? unit_bytes(CacheUnit::kSlot) : 0);
  }

  void write_entry(std::span<const Token> tokens, const Lease& entry) {
    std::vector<std::int32_t> numbers, new_pages;
    for (const PageId page : entry.pages) {
      const auto [place, is_new] = numbers_.emplace(page, numbers_.size());
      numbers.push_back(place->second);
      if (is_new) new_pages.push_back(page);
    }
    write<std::int32_t>({&entry.length, 1});
    write<CacheScope>({&entry.scope, 1});
    write(tokens);
    write<std::int32_t>(numbers);
    for (const PageId page : new_pages) write_unit(CacheUnit::kPage, page);
    if (entry.slot != kNoSlot) write_unit(CacheUnit::kSlot, entry.slot);
  }

  void write_unit(CacheUnit unit, std::int32_t id) {
    for_each_piece(memory_, unit, buffer_, [&](size_t offset) {
      memory_.save(unit, id, offset, buffer_);
      write<std::byte>(buffer_);
    });
  }

  File& file_;
  const CacheMemory& memory_;
  const std::function<bool()>& interrupted_;
  std::uint64_t offset_ = 0;
  std::uint64_t sum_ = 0;
  std::map<PageId, std::int32_t> numbers_;
  std::vector<std::byte> buffer_;
};

// Holds what it has read as leases, so that the cache sees none of it until all has passed its checks.
class Reader {
 public:
  Reader(const fs::path& path, PrefixCache& cache) : file_(File::open_to_read(path)), cache_(cache) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    for (Entry& entry : entries_) cache_.release(entry.lease);
  }

  template <class T>
  std::vector<T> read(size_t count) {
    expect_bytes(count * sizeof(T));
    std::vector<T> values(count);
    read_into(std::as_writable_bytes(std::span(values)));
    return values;
  }

  // Returns false at the end of the file, or when the cache has no more room.
  bool read_entry() {
    const int length = read<std::int32_t>(1)[0];
    if (length <= 0) return false;
    const CacheScope scope = read<CacheScope>(1)[0];
    Entry& entry = entries_.emplace_back(Entry{.tokens = read<Token>(length), .lease = {.scope = scope}});
    for (const size_t number : read<std::uint32_t>(pages_for(length))) {
      if (number > pages_.size()) fail(ErrorKind::kIo, "it is damaged");
      if (number < pages_.size()) {
        cache_.space().add_ref(CacheUnit::kPage, pages_[number], CacheSpace::Owner::kLease);
        entry.lease.pages.push_back(pages_[number]);
        continue;
      }
      const std::optional<PageId> page = cache_.space().take(CacheUnit::kPage);
      if (!page) {
        if (!cache_.has_recurrent_state())
          entry.lease.length = static_cast<int>(entry.lease.pages.size()) * kPageTokens;
        return false;
      }
      entry.lease.pages.push_back(*page);
      pages_.push_back(*page);
      read_unit(CacheUnit::kPage, *page);
    }
    if (cache_.has_recurrent_state()) {
      entry.lease.slot = cache_.space().take(CacheUnit::kSlot).value_or(kNoSlot);
      if (entry.lease.slot == kNoSlot) return false;
      read_unit(CacheUnit::kSlot, entry.lease.slot);
    }
    entry.lease.length = length;
    return true;
  }

  // Adds the entries to the cache and returns their number. The most valuable one goes last, which makes it the most
  // recently used.
  int hand_over() {
    std::for_each(entries_.rbegin(), entries_.rend(), [&](Entry& entry) { cache_.insert(entry.lease, entry.tokens); });
    return static_cast<int>(std::ranges::count_if(entries_, [](const Entry& entry) { return entry.lease.length > 0; }));
  }

 private:
  struct Entry {
    std::vector<Token> tokens;
    Lease lease;  // Its length stays 0 until the whole entry has been read.
  };

  void expect_bytes(size_t bytes) const {
    if (bytes + kSumBytes > file_.size() - offset_) fail(ErrorKind::kIo, "it is cut short");
  }

  void read_into(std::span<std::byte> bytes) {
    expect_bytes(bytes.size());
    std::uint64_t stored_sum = 0;
    file_.read(offset_, bytes);
    file_.read(offset_ + bytes.size(), std::as_writable_bytes(std::span(&stored_sum, 1)));
    offset_ += bytes.size() + kSumBytes;
    sum_ = extend_sum(sum_, bytes);
    if (sum_ != stored_sum) fail(ErrorKind::kIo, "it is damaged");
  }

  void read_unit(CacheUnit unit, std::int32_t id) {
    CacheMemory& memory = cache_.space().memory();
    for_each_piece(memory, unit, buffer_, [&](size_t offset) {
      read_into(buffer_);
      memory.restore(unit, id, offset, buffer_);
    });
  }

  File file_;
  PrefixCache& cache_;
  std::uint64_t offset_ = 0;
  std::uint64_t sum_ = 0;
  std::vector<Entry> entries_;
  std::vector<PageId> pages_;  // by number
  std::vector<std::byte> buffer_;
};

}  // namespace

// The file gets a private subfolder, since other users may be able to read the folder that was named.
CacheFile::CacheFile(const fs::path& folder, std::uint64_t max_bytes, std::uint64_t identity)
    : path_(folder / "prompts" / "cache.bin"), max_bytes_(max_bytes), identity_(identity) {
  make_private_folder(path_.parent_path());
}

void CacheFile::load(PrefixCache& cache) {
  std::error_code ignored;
  remove_file(with_suffix(path_, ".partial"), ignored);  // from a process that was killed
  if (!fs::exists(path_, ignored)) return;
  try {
    Reader reader(path_, cache);
    const Header header = reader.read<Header>(1)[0];
    if (header.magic != kMagic || header.identity != identity_) {
      fail(ErrorKind::kIo, "it is from another model, quantisation, processor or version of qwick");
    }
    while (reader.read_entry()) continue;
    const int entries = reader.hand_over();
    log_notice(fmt::format("restored {} entries of the prompt cache from {}", entries, path_));
  } catch (const Error& error) {
    log_notice(fmt::format("discarded the prompt cache in {}: {}", path_, error.what()));
    remove_file(path_, ignored);
  }
  revision_ = cache.revision();
}

void CacheFile::save(const PrefixCache& cache, const std::function<bool()>& interrupted) {
  try {
    make_private_folder(path_.parent_path());
    PartialFile partial(path_, PartialFile::IfAbandoned::kRemove);
    partial.file().make_private();
    Writer writer(partial.file(), cache.space().memory(), interrupted);
    const Header header = {.identity = identity_};
    const std::int32_t end = 0;
    writer.write<Header>({&header, 1});
    const std::uint64_t room = max_bytes_ - std::min<std::uint64_t>(max_bytes_, sizeof(end) + kSumBytes);
    cache.for_each_entry(
        [&](std::span<const Token> tokens, const Lease& entry) { writer.write_what_fits(tokens, entry, room); });
    writer.write<std::int32_t>({&end, 1});
    partial.commit_unsynced();
    log_notice(fmt::format("saved {} of the prompt cache to {}", format_bytes(writer.size()), path_));
  } catch (const Interrupted&) {
    return;
  } catch (const std::exception& error) {
    log_notice(fmt::format("the prompt cache was not saved: {}", error.what()));
  }
  revision_ = cache.revision();
}

}  // namespace qwick
