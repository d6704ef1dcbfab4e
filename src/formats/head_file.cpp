#include "formats/head_file.h"

#include <bit>
#include <cstddef>

#include "base/checksum.h"
#include "base/log.h"
#include "formats/model_layout.h"

namespace qwick {
namespace {

constexpr layout::Tag kMagic = layout::make_tag("QWICKHED");
constexpr std::uint32_t kVersion = 1;

struct Header {
  layout::Tag magic = kMagic;
  std::uint32_t version = kVersion;
  std::uint32_t positions = 0;
  std::uint32_t top_tokens = 0;
  std::uint32_t top_mass = 0;  // the bits of a float
  std::uint64_t head_checksum = 0;
  std::uint64_t copy_checksum = 0;
  std::array<std::uint64_t, 2> unused{};
  std::uint64_t own_checksum = 0;  // of all before it

  std::uint64_t sum() const {
    return checksum(std::as_bytes(std::span(this, 1)).first(offsetof(Header, own_checksum)));
  }
};
static_assert(sizeof(Header) == layout::kAlignment);

// Of its first tile. The name of the file already stands for the source, and this for the quantiser.
std::uint64_t checksum_of(const PackedMatrix& head) {
  return checksum(std::span(head.tiles, tile_bytes(head.format, head.columns)));
}

std::uint64_t file_size(const PackedMatrix& head) {
  return sizeof(Header) + CoarseMatrix{head.rows, head.columns}.bytes();
}

}  // namespace

std::optional<HeadFile> HeadFile::open(const std::filesystem::path& path, const PackedMatrix& head) {
  HeadFile file;
  try {
    file.mapping_ = Mapping::read_only(File::open_to_read(path));
  } catch (const Error& error) {
    log_detail(fmt::format("no coarse copy of the output head: {}", error.what()));
    return std::nullopt;
  }
  if (file.mapping_.size() != file_size(head)) return std::nullopt;
  const auto header = layout::load<Header>({file.mapping_.as<const char>(), sizeof(Header)});
  const bool is_ours = header.magic == kMagic && header.version == kVersion && header.own_checksum == header.sum();
  if (!is_ours || header.head_checksum != checksum_of(head)) return std::nullopt;
  file.recall_ = {header.positions, header.top_tokens, std::bit_cast<float>(header.top_mass)};
  file.copy_ = {head.rows, head.columns, file.mapping_.data() + sizeof(Header)};
  file.copy_checksum_ = header.copy_checksum;
  return file;
}

std::optional<CoarseMatrix> HeadFile::read_copy() const {
  if (checksum(std::span(copy_.data, copy_.bytes())) != copy_checksum_) return std::nullopt;
  return copy_;
}

void HeadFile::check_room(const std::filesystem::path& path, const PackedMatrix& head) {
  PartialFile(path, PartialFile::IfAbandoned::kRemove).require_space(file_size(head));
}

void HeadFile::write(const std::filesystem::path& path, const PackedMatrix& head, const CoarseMatrix& copy,
                     const HeadRecall& recall) {
  const std::span bytes(copy.data, copy.bytes());
  Header header = {.positions = recall.positions,
                   .top_tokens = recall.top_tokens,
                   .top_mass = std::bit_cast<std::uint32_t>(recall.top_mass),
                   .head_checksum = checksum_of(head),
                   .copy_checksum = checksum(bytes)};
  header.own_checksum = header.sum();
  PartialFile partial(path, PartialFile::IfAbandoned::kRemove);
  partial.file().write(0, std::as_bytes(std::span(&header, 1)));
  partial.file().write(sizeof(header), bytes);
  partial.commit_unsynced();
}

}  // namespace qwick
