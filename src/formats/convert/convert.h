#pragma once

#include <filesystem>

#include "base/threads/thread_pool.h"
#include "formats/model_file/model_file.h"
#include "formats/reading/checkpoint.h"
#include "formats/reading/source.h"
#include "qwick/types.h"

namespace qwick {

// Writes the file that ModelFile opens, streaming and atomically. Fixed weights keep their values, whatever the
// quantisation.
// A file with the name that converted_name() gives is the store's. It records its source's checksums, and if another
// process finishes it meanwhile, that one is kept.
// Progress is reported on the calling thread; a handler that throws abandons the conversion.
void convert(const ModelSource& source, Quantization quantization, const std::filesystem::path& destination,
             ThreadPool& pool, const ProgressHandler& on_progress);

Checkpoint read_checkpoint(const ModelSource& source);

// Reads all of the files.
layout::SourceChecksums checksum_source(const SourceFiles& files, ThreadPool& pool);
// See describe_state() in base/os/file_stamp.h.
std::string describe_state(const SourceFiles& files);

// Whether Quantization::kBf16 would round any weights.
bool has_f32_weights(const ModelSource& source);

}  // namespace qwick
