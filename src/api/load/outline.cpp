#include "api/load/outline.h"

#include "api/load/locate.h"
#include "api/load/named_files.h"
#include "formats/hf/config.h"
#include "formats/hf/quantized.h"
#include "formats/reading/tower.h"

namespace qwick {
namespace {

// Parses a config, and assumes that the weights include the MTP head and the vision tower that it describes.
ModelConfig read_promised_config(const Fields& top) {
  ModelConfig config = parse_hf_config(top);
  config.mtp = can_have_mtp(config) && text_fields(top).get_or("mtp_num_hidden_layers", 0) > 0;
  if (can_have_tower(config) && top.has("vision_config")) {
    config.vision = parse_hf_vision_config(top, /*has_deep_stack=*/!uses(config, LayerConfig::Mixer::kDeltaNet));
    validate(config, top.origin());
  }
  return config;
}

// `file_bytes` is the size of the checkpoint's weights, if that is known.
OutlinedModel outline_config(const std::filesystem::path& path, std::uint64_t file_bytes, const ModelOptions& options,
                             const DeviceOffer& device) {
  const Fields top = Fields::read(path);
  const ModelConfig config = read_promised_config(top);
  const std::optional<QuantizedScheme> scheme = read_quantized_scheme(top);
  const Quantization quantization = !scheme             ? choose_quantization(config, device, options)
                                    : scheme->bits == 4 ? Quantization::kQ4
                                                        : Quantization::kQ8;
  WeightSizes sizes = converted_sizes(config, quantization);
  // A quantised checkpoint keeps about its size, but its config does not say which of its matrices are quantised.
  if (scheme && file_bytes > 0)
    sizes.scale(static_cast<double>(file_bytes) / (sizes.decoder() + sizes.mtp + sizes.tower));
  return {.weights_label = scheme ? scheme->label : weights_label({ModelSource::Kind::kSafetensors}, quantization),
          .outline = {config, sizes},
          .is_estimate = true};
}

OutlinedModel outline_files(const std::filesystem::path& path, const ModelOptions& options, const DeviceOffer& device) {
  if (const auto config = find_bare_config(path)) return outline_config(*config, 0, options, device);
  const ModelSource source = find_source(path);
  note_if_fixed(source, options.quantization);
  if (source.kind == ModelSource::Kind::kConverted) {
    const ModelFile file(source.path);
    return {.weights_label = file.weights_label(), .outline = {file.config(), file.sizes()}};
  }
  const Quantization quantization = quantization_for(source, device, options);
  const Checkpoint checkpoint = read_checkpoint(source);
  return {
      .weights_label = weights_label(source, quantization),
      .outline = {checkpoint.config, sizes_of(checkpoint.config, plan_conversion(source, checkpoint, quantization))}};
}

OutlinedModel outline_named(const std::string& name, const ModelOptions& options, const DeviceOffer& device) {
#ifdef QWICK_HUB
  if (means_a_download(name)) {
    const FetchRequest request = {.name = name, .store = options.store};
    if (const auto path = find_downloaded_model(request)) return outline_files(*path, options, device);
    const ScratchFolder folder;
    const ModelPreview preview = preview_model(request, folder.path());
    return preview.path.extension() == ".gguf" ? outline_files(preview.path, options, device)
                                               : outline_config(preview.path, preview.weight_bytes, options, device);
  }
#endif
  return outline_files(name, options, device);
}

}  // namespace

OutlinedModel outline_model(const ModelOptions& options, const DeviceOffer& device) {
  return with_named_or_default(options, [&](const std::string& name) {
    OutlinedModel model = outline_named(name, options, device);
    model.name = name;
    return model;
  });
}

}  // namespace qwick
