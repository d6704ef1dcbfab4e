#pragma once

#include <filesystem>

#include "base/threads/thread_pool.h"
#include "formats/model_file/model_file.h"
#include "formats/model_file/plan.h"
#include "formats/reading/checkpoint.h"
#include "formats/reading/source.h"
#include "qwick/types.h"

namespace qwick {

// Sees what a model will be before any work goes into its weights, and throws if that is too large to run.
using FitCheck = std::function<void(const ModelConfig& config, const WeightSizes& sizes)>;

// Writes the file that ModelFile opens, streaming and atomically. Fixed weights keep their values, whatever the
// quantisation.
// A file with the name that converted_name() gives is the store's. It records its source's checksums, and if another
// process finishes it meanwhile, that one is kept.
// Progress is reported on the calling thread; a handler that throws abandons the conversion.
void convert(const ModelSource& source, Quantization quantization, const std::filesystem::path& destination,
             ThreadPool& pool, const ProgressHandler& on_progress, const FitCheck& check_fit = {});

Checkpoint read_checkpoint(const ModelSource& source);
// The format that each of the checkpoint's tensors gets.
std::vector<PlannedTensor> plan_conversion(const ModelSource& source, const Checkpoint& checkpoint,
                                           Quantization quantization);

// Reads all of the files.
layout::SourceChecksums checksum_source(const SourceFiles& files, ThreadPool& pool);
// See describe_state() in base/os/file_stamp.h.
std::string describe_state(const SourceFiles& files);

// Whether Quantization::kBf16 would round any weights.
bool has_f32_weights(const ModelSource& source);

}  // namespace qwick
