#pragma once

#include <filesystem>

#include "base/thread_pool.h"
#include "formats/checkpoint.h"
#include "formats/model_file.h"
#include "formats/source.h"
#include "qwick/types.h"

namespace qwick {

// Writes the file that ModelFile opens, streaming and atomically. Fixed weights keep their values, whatever the
// quantisation.
// It replaces a file that was there before the call, and keeps one that another process finishes meanwhile if its name,
// from converted_name(), shows that it is the same.
// Progress is reported on the calling thread; a handler that throws abandons the conversion.
void convert(const ModelSource& source, Quantization quantization, const std::filesystem::path& destination,
             ThreadPool& pool, const ProgressHandler& on_progress);

Checkpoint read_checkpoint(const ModelSource& source);

// Whether it was converted by a release that left heads out, or before a head's file was put beside the source.
bool might_gain_mtp_head(const ModelSource& source, const ModelFile& converted);
// The same for a vision tower, or for one whose own file has changed. `path` is the converted file's.
bool might_gain_tower(const ModelSource& source, const ModelFile& converted, const std::filesystem::path& path);

// Whether Quantization::kBf16 would round any weights.
bool has_f32_weights(const ModelSource& source);

}  // namespace qwick
