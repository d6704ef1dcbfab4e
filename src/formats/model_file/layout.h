#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

// The records of our model file, as docs/internals/model-file.md describes them. They are on users' disks and never
// change.
namespace qwick::layout {

inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::uint64_t kAlignment = 64;

constexpr std::uint64_t aligned(std::uint64_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

// A short name, padded with zeros.
using Tag = std::array<char, 8>;

constexpr Tag make_tag(std::string_view name) {
  Tag tag{};
  for (size_t i = 0; i < name.size(); ++i) tag.at(i) = name[i];
  return tag;
}

constexpr std::string_view tag_name(const Tag& tag) {
  const std::string_view padded(tag.data(), tag.size());
  return padded.substr(0, padded.find('\0'));
}

inline constexpr Tag kMagic = make_tag("QWICKMDL");
inline constexpr Tag kSettingsSection = make_tag("settings");
inline constexpr Tag kVocabularySection = make_tag("vocab");
inline constexpr Tag kNamesSection = make_tag("names");
inline constexpr Tag kTensorsSection = make_tag("tensors");
inline constexpr Tag kChecksumsSection = make_tag("sums");
inline constexpr Tag kVectorFormat = make_tag("vector");

struct Header {
  Tag magic;
  std::uint32_t version;
  std::uint32_t section_count;
  std::uint64_t file_size;
  std::uint64_t table_checksum;  // of the Section records, which follow
};

struct Section {
  Tag tag;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t checksum;
};

struct Tensor {
  std::uint32_t name_offset;  // in the names section
  std::uint32_t name_size;
  Tag format;
  std::uint32_t rows;
  std::uint32_t columns;
  std::uint64_t offset;
  std::uint64_t column_scales_offset;  // 0: none
};

struct VocabularyHeader {
  std::uint32_t tokens;
  std::uint32_t merges;
  std::uint32_t patterns;
  std::uint32_t nfc;
};

// The checksums of the source's files, by which the store tells whether a conversion is still of that source.
struct SourceChecksums {
  std::uint64_t required = 0;  // of the files that the text depends on; 0 if they were not recorded
  std::uint64_t optional = 0;  // of a vision tower's and an MTP head's own files

  bool operator==(const SourceChecksums&) const = default;
};

// A checksum follows for each block of the bytes from `offset` up to this record.
struct ChecksumsHeader {
  std::uint64_t offset;
  std::uint64_t block_size;
  SourceChecksums source;
};

static_assert(sizeof(ChecksumsHeader) == 32);
static_assert(sizeof(Header) == 32 && sizeof(Section) == 32 && sizeof(Tensor) == 40 && sizeof(VocabularyHeader) == 16);

// A record must have no padding bytes, so that equal records give equal files.
template <class T>
concept Record = std::has_unique_object_representations_v<T>;

template <Record T>
void append(std::string& bytes, const T& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof(T));
}

template <Record T>
T load(std::string_view records, size_t index = 0) {
  QWICK_ASSERT(index < records.size() / sizeof(T));
  T record;
  std::memcpy(&record, records.data() + index * sizeof(T), sizeof(T));
  return record;
}

[[noreturn]] inline void fail_damaged(std::string_view origin, std::string_view finding) {
  fail(ErrorKind::kBadModel, "{} is damaged: {}", origin, finding);
}

// The part of `bytes` that a record points at.
inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size, std::string_view origin,
                              std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail_damaged(origin, fmt::format("{} lies past the end", what));
  }
  return bytes.substr(offset, size);
}

}  // namespace qwick::layout
