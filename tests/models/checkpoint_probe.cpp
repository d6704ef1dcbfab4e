// checkpoint_probe MODEL SCRATCH_FILE > JSON: what the reader makes of a model, which can be far too large to convert.
// It also builds a decoder on a model file of the full size, whose weights are left as holes.

#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/isa.h"
#include "base/json/json.h"
#include "formats/convert/convert.h"
#include "formats/model_file/plan.h"
#include "models/decoder.h"
#include "support/probe.h"

namespace qwick {
namespace {

// For each stored tensor of the language model, how many of its bytes are read, counting a byte that is read twice
// once.
std::map<std::string, std::uint64_t> bytes_used(const Checkpoint& checkpoint) {
  std::map<std::string, std::set<std::pair<std::uint64_t, std::uint64_t>>> extents;
  for (const CheckpointTensor& tensor : checkpoint.tensors) {
    if (tensor.spec.in_tower) continue;
    if (tensor.rows) {
      for (const auto& part : tensor.rows->parts) extents[part->name].emplace(0, part->bytes());
      continue;
    }
    extents[tensor.stored->name].emplace(tensor.offset, tensor.offset + tensor.encoding().bytes(tensor.spec.size()));
  }
  std::map<std::string, std::uint64_t> used;
  for (const auto& [name, parts] : extents) {
    std::uint64_t reached = 0;
    for (const auto& [start, end] : parts) {
      used[name] += end - std::min(end, std::max(start, reached));
      reached = std::max(reached, end);
    }
  }
  return used;
}

void write_hollow_model(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  std::vector<PlannedTensor> tensors;
  tensors.reserve(checkpoint.tensors.size());
  for (const CheckpointTensor& tensor : checkpoint.tensors) tensors.push_back({tensor.spec, tensor.format()});
  const FilePlan plan = plan_model_file({checkpoint.config, checkpoint.chat, "bf16"}, checkpoint.vocabulary, tensors);
  File file = File::open_to_write(path);
  file.resize(plan.weights_end);
  file.write(0, std::as_bytes(std::span(plan.head)));
}

void run(const std::vector<std::string>& arguments) {
  const Checkpoint checkpoint = read_checkpoint(find_source(arguments.at(1)));
  write_hollow_model(checkpoint, arguments.at(2));
  const ModelFile file(arguments.at(2));
  cpu::CpuBackend backend(cpu::choose_kernels(), 1);
  const Decoder decoder(file, backend, 1, Decoder::Drafts::kAllowed);
  std::cout << Json{{"settings", Json::parse(encode_settings({file.config(), file.chat_settings(), ""}))},
                    {"bytes_used", bytes_used(checkpoint)}};
}

}  // namespace
}  // namespace qwick

int main(int argc, char** argv) { return qwick::test::run_probe(argc, argv, qwick::run); }
