#include "formats/onnx/graph.h"

#include <algorithm>
#include <bit>

#include "base/os/mapping.h"
#include "base/os/paths.h"
#include "base/strings/strings.h"
#include "formats/reading/byte_reader.h"
#include "formats/reading/source_files.h"

namespace qwick::onnx {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxItems = 1 << 18;  // nodes, tensors, or parts of either

// One field of a Protocol Buffers message.
struct Field {
  std::uint64_t number = 0;
  std::uint64_t value = 0;
  std::optional<std::string_view> bytes;  // of a string, a message or a packed list

  std::string text() const { return std::string(bytes.value_or("")); }
};

std::uint64_t read_varint(ByteReader& in) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = in.read<std::uint8_t>();
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  in.damaged("a number does not end");
}

// The field numbers are those of onnx.proto.
class GraphReader {
 public:
  explicit GraphReader(const fs::path& path) : path_(path), file_(std::make_shared<const File>(open_large_file(path))) {
    if (file_->size() == 0) fail(ErrorKind::kBadModel, "{} is empty", path);
    mapping_ = Mapping::read_only(*file_);  // it may hold the weights, which are then passed over
  }

  Graph read() {
    Graph graph;
    for (const Field& part : fields_of({.bytes = std::string_view(mapping_.as<const char>(), mapping_.size())})) {
      if (part.number != 7) continue;
      for (const Field& field : fields_of(part)) {
        if (field.number == 1) graph.nodes.push_back(read_node(field));
        if (field.number == 11) graph.inputs.push_back(read_port(field));
        if (field.number == 12) graph.outputs.push_back(read_port(field));
        if (field.number != 5) continue;
        if (std::optional<StoredTensor> tensor = read_tensor(field)) graph.tensors[tensor->name] = *tensor;
      }
      break;
    }
    // A stored tensor may be listed as an input too, so that a caller can replace it.
    std::erase_if(graph.inputs, [&](const Port& input) { return graph.tensors.contains(input.name); });
    graph.files = {file_};
    for (const auto& [name, file] : others_) graph.files.push_back(file);
    return graph;
  }

 private:
  std::vector<Field> fields_of(const Field& message) const {
    constexpr int kVarint = 0, kEightBytes = 1, kBytes = 2, kFourBytes = 5;
    std::vector<Field> fields;
    for (ByteReader in(message.bytes.value_or(""), path_); !in.is_at_end();) {
      if (fields.size() == kMaxItems) in.damaged(fmt::format("a list has over {} items", kMaxItems));
      const std::uint64_t key = read_varint(in);
      Field& field = fields.emplace_back(Field{.number = key >> 3});
      switch (key & 7) {
        case kVarint:
          field.value = read_varint(in);
          break;
        case kEightBytes:
          field.value = in.read<std::uint64_t>();
          break;
        case kBytes:
          field.bytes = in.take(read_varint(in));
          break;
        case kFourBytes:
          field.value = in.read<std::uint32_t>();
          break;
        default:
          in.damaged("it has a field of an unknown kind");
      }
    }
    return fields;
  }

  Field field_of(const Field& message, std::uint64_t number) const {
    const std::vector<Field> fields = fields_of(message);
    const auto found = std::ranges::find(fields, number, &Field::number);
    return found != fields.end() ? *found : Field{};
  }

  Port read_port(const Field& message) const {
    const Field tensor_type = field_of(field_of(message, 2), 1);
    Port port = {field_of(message, 1).text(), static_cast<ElementType>(field_of(tensor_type, 1).value)};
    for (const Field& axis : fields_of(field_of(tensor_type, 2))) {
      const std::uint64_t size = field_of(axis, 1).value;
      port.shape.push_back(size >= 1 && size <= INT32_MAX ? static_cast<std::int64_t>(size) : Port::kVariable);
    }
    return port;
  }

  Node read_node(const Field& message) const {
    Node node;
    for (const Field& field : fields_of(message)) {
      if (field.number == 1) node.inputs.push_back(field.text());
      if (field.number == 2) node.outputs.push_back(field.text());
      if (field.number == 3) node.name = field.text();
      if (field.number == 4) node.operation = field.text();
      if (field.number == 5) read_attribute(field, node);
    }
    return node;
  }

  void read_attribute(const Field& message, Node& node) const {
    std::string name;
    std::optional<double> number;
    for (const Field& field : fields_of(message)) {
      if (field.number == 1) name = field.text();
      if (field.number == 2) number = std::bit_cast<float>(static_cast<std::uint32_t>(field.value));
      if (field.number == 3) number = static_cast<double>(static_cast<std::int64_t>(field.value));
    }
    if (number) node.numbers[name] = *number;
  }

  // Returns nothing for a tensor that is written as a list of numbers, which weights never are.
  std::optional<StoredTensor> read_tensor(const Field& message) {
    constexpr size_t kMaxDimensions = 8;
    StoredTensor tensor = {.file = file_};
    std::optional<std::string_view> held;
    std::map<std::string, std::string> external;
    for (const Field& field : fields_of(message)) {
      if (field.number == 1 && !field.bytes) tensor.shape.push_back(field.value);
      if (field.number == 1 && field.bytes) {
        for (ByteReader in(*field.bytes, path_); !in.is_at_end() && tensor.shape.size() <= kMaxDimensions;)
          tensor.shape.push_back(read_varint(in));
      }
      if (field.number == 2) tensor.type = type_name(field.value);
      if (field.number == 8) tensor.name = field.text();
      if (field.number == 9) held = field.bytes;
      if (field.number != 13) continue;
      if (const std::vector<Field> entry = fields_of(field); entry.size() == 2)
        external[entry[0].text()] = entry[1].text();
    }
    tensor.encoding = find_encoding(tensor.type);
    if (tensor.type == "U8" || tensor.type == "I4") tensor.element_bytes = 1;
    if (tensor.type == "I4" && !tensor.shape.empty()) tensor.shape.back() /= 2;  // so that it counts bytes
    if (external.contains("location")) {
      tensor.file = open_beside(external["location"]);
      tensor.offset =
          external.contains("offset") ? parse_integer<std::uint64_t>(external["offset"]).value_or(UINT64_MAX) : 0;
    } else if (held) {
      tensor.offset = held->data() - mapping_.as<const char>();
      if (tensor.bytes() > held->size())
        tensor.fail_because(ErrorKind::kBadModel, "has fewer bytes than its shape calls for");
    } else {
      return std::nullopt;
    }
    tensor.require_inside_file();
    return tensor;
  }

  static std::string type_name(std::uint64_t number) {
    const std::map<std::uint64_t, const char*> names = {{1, "F32"}, {2, "U8"}, {10, "F16"}, {16, "BF16"}, {22, "I4"}};
    return names.contains(number) ? names.at(number) : fmt::format("number {}", number);
  }

  std::shared_ptr<const File> open_beside(const std::string& name) {
    if (!is_bare_file_name(name)) {
      fail(ErrorKind::kBadModel, "{} keeps weights in \"{}\", which is not a file in the same folder", path_, name);
    }
    std::shared_ptr<const File>& file = others_[name];
    if (!file) file = std::make_shared<const File>(open_large_file(path_.parent_path() / to_path(name)));
    return file;
  }

  const fs::path& path_;
  std::shared_ptr<const File> file_;
  Mapping mapping_;
  std::map<std::string, std::shared_ptr<const File>> others_;
};

}  // namespace

const std::string& Node::input(size_t index) const {
  static const std::string none;
  return index < inputs.size() ? inputs[index] : none;
}

Graph read_graph(const fs::path& path) { return GraphReader(path).read(); }

}  // namespace qwick::onnx
