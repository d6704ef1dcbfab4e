#include "formats/model_file.h"

#include <bit>
#include <optional>
#include <unordered_map>

#include "base/checksum.h"
#include "formats/architecture.h"
#include "formats/model_layout.h"
#include "formats/model_sections.h"
#include "formats/tensor_spec.h"

namespace qwick {

struct ModelFile::Contents {
  Contents(Mapping memory, std::string name)
      : origin(std::move(name)), mapping(std::move(memory)), bytes(mapping.as<const char>(), mapping.size()) {
    read_section_table();
    settings = decode_settings(section(layout::kSettingsSection), origin);
    index_tensors();
    for_each_tensor(settings.config, [this](const TensorSpec& spec) { check_tensor(spec); });
  }

  void read_section_table() {
    if (!bytes.starts_with(layout::tag_name(layout::kMagic))) damaged("it does not begin as a qwick model file does");
    if (bytes.size() < sizeof(layout::Header)) damaged("it is cut short within its header");
    const auto header = layout::load<layout::Header>(bytes);
    if (header.version > layout::kVersion) {
      fail(ErrorKind::kUnsupported, "{} has format version {}, and this qwick reads up to {}; upgrade qwick", origin,
           header.version, layout::kVersion);
    }
    if (header.version == 0) damaged("its format version is 0");
    if (header.file_size != bytes.size()) {
      damaged(fmt::format("it is {}, with {} bytes of {}", header.file_size > bytes.size() ? "cut short" : "too long",
                          bytes.size(), header.file_size));
    }
    section_table = layout::slice(bytes, sizeof(header), std::uint64_t{header.section_count} * sizeof(layout::Section),
                                  origin, "the section table");
    if (checksum(section_table) != header.table_checksum) damaged("the section table fails its checksum");
  }

  std::string_view section(const layout::Tag& tag) const {
    const std::string what = fmt::format("the {} section", layout::tag_name(tag));
    for (size_t i = 0; i < section_table.size() / sizeof(layout::Section); ++i) {
      const auto record = layout::load<layout::Section>(section_table, i);
      if (record.tag != tag) continue;
      const std::string_view contents = layout::slice(bytes, record.offset, record.size, origin, what);
      if (checksum(contents) != record.checksum) damaged(what + " fails its checksum");
      return contents;
    }
    damaged(what + " is missing");
  }

  void index_tensors() {
    const std::string_view names = section(layout::kNamesSection);
    const std::string_view records = section(layout::kTensorsSection);
    const size_t count = records.size() / sizeof(layout::Tensor);
    tensors.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const auto record = layout::load<layout::Tensor>(records, i);
      const std::string_view name =
          layout::slice(names, record.name_offset, record.name_size, origin, "a tensor's name");
      if (!tensors.emplace(name, Entry{record}).second) damaged(fmt::format("tensor {} is listed twice", name));
    }
  }

  void check_tensor(const TensorSpec& spec) {
    const std::string name = spec.name();
    const auto found = tensors.find(name);
    if (found == tensors.end()) damaged(fmt::format("tensor {} is missing", name));
    Entry& entry = found->second;
    const layout::Tensor& record = entry.record;

    const std::uint32_t rows = spec.is_matrix() ? spec.rows : 1;
    const std::uint32_t columns = spec.is_matrix() ? spec.columns : spec.size();
    if (record.rows != rows || record.columns != columns) {
      damaged(fmt::format("tensor {} has the shape [{}, {}], and the settings call for [{}, {}]", name, record.rows,
                          record.columns, rows, columns));
    }
    if ((record.format != layout::kVectorFormat) != spec.is_matrix()) {
      damaged(fmt::format("tensor {} should be a {}", name, spec.is_matrix() ? "matrix" : "vector"));
    }
    entry.checked = true;
    if (!spec.is_matrix()) return claim(record.offset, columns * sizeof(float), name);

    entry.format = format_named(layout::tag_name(record.format));
    if (!entry.format) {
      fail(ErrorKind::kUnsupported, "{}: tensor {} has the format {}, which needs a newer qwick", origin, name,
           layout::tag_name(record.format));
    }
    if (spec.columns % column_multiple(*entry.format) != 0) {
      damaged(fmt::format("the rows of tensor {} do not suit its format", name));
    }
    claim(record.offset, packed_bytes(*entry.format, spec.rows, spec.columns), name);
    if (record.column_scales_offset != 0) claim(record.column_scales_offset, columns * sizeof(float), name);
  }

  void claim(std::uint64_t offset, std::uint64_t size, std::string_view name) {
    if (offset % layout::kAlignment != 0) damaged(fmt::format("tensor {} is not aligned", name));
    std::uint64_t& total = name.starts_with("mtp.")      ? mtp_bytes
                           : name.starts_with("visual.") ? tower_bytes
                                                         : weight_bytes;
    total += layout::slice(bytes, offset, size, origin, name).size();
  }

  [[noreturn]] void damaged(std::string_view finding) const { layout::fail_damaged(origin, finding); }

  struct Entry {
    layout::Tensor record;
    bool checked = false;          // a later release may add tensors that this one does not know
    std::optional<Format> format;  // of a matrix
  };

  const Entry& entry(const std::string& name) const {
    const auto found = tensors.find(name);
    QWICK_ASSERT(found != tensors.end() && found->second.checked);
    return found->second;
  }

  const float* floats_at(std::uint64_t offset) const { return reinterpret_cast<const float*>(mapping.data() + offset); }

  std::string origin;
  Mapping mapping;
  std::string_view bytes;
  std::string_view section_table;
  ModelSettings settings;
  std::unordered_map<std::string_view, Entry> tensors;
  std::uint64_t weight_bytes = 0;
  std::uint64_t mtp_bytes = 0;
  std::uint64_t tower_bytes = 0;
};

ModelFile::ModelFile(const std::filesystem::path& path)
    : ModelFile(Mapping::read_only(File::open_to_read(path)), path.string()) {}
ModelFile::ModelFile(Mapping bytes, std::string origin)
    : contents_(std::make_unique<Contents>(std::move(bytes), std::move(origin))) {}
ModelFile::ModelFile(ModelFile&&) noexcept = default;
ModelFile& ModelFile::operator=(ModelFile&&) noexcept = default;
ModelFile::~ModelFile() = default;

void ModelFile::stretch_context(double factor) {
  ModelConfig& config = contents_->settings.config;
  const std::optional<YarnConfig>& yarn = config.attention.rope.yarn;
  // Qwen3's limit of 40,960 is the 32,768 of its training and some room for a reply.
  config.context = yarn ? yarn->original_context : static_cast<int>(std::bit_floor<unsigned>(config.context));
  enable_yarn(config, factor, config.context);
}

const ModelConfig& ModelFile::config() const { return contents_->settings.config; }
const ChatSettings& ModelFile::chat_settings() const { return contents_->settings.chat; }
const std::string& ModelFile::weights_label() const { return contents_->settings.weights_label; }
std::uint64_t ModelFile::weight_bytes() const { return contents_->weight_bytes; }
std::uint64_t ModelFile::mtp_bytes() const { return contents_->mtp_bytes; }
std::uint64_t ModelFile::tower_bytes() const { return contents_->tower_bytes; }
bool ModelFile::predates_towers() const { return contents_->settings.predates_towers; }
bool ModelFile::predates_mtp() const { return contents_->settings.predates_mtp; }

Vocabulary ModelFile::read_vocabulary() const {
  return decode_vocabulary(contents_->section(layout::kVocabularySection), config().vocabulary_size, contents_->origin);
}

PackedMatrix ModelFile::matrix(const std::string& name) const {
  const Contents::Entry& entry = contents_->entry(name);
  QWICK_ASSERT(entry.format.has_value());
  const layout::Tensor& record = entry.record;
  return {
      .format = *entry.format,
      .rows = static_cast<int>(record.rows),
      .columns = static_cast<int>(record.columns),
      .tiles = contents_->mapping.data() + record.offset,
      .column_scales = record.column_scales_offset != 0 ? contents_->floats_at(record.column_scales_offset) : nullptr};
}

std::span<const float> ModelFile::vector(const std::string& name) const {
  const Contents::Entry& entry = contents_->entry(name);
  QWICK_ASSERT(!entry.format.has_value());
  return {contents_->floats_at(entry.record.offset), entry.record.columns};
}

}  // namespace qwick
