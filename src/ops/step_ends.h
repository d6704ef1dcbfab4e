#pragma once

#include <span>

#include "ops/batch.h"
#include "quant/packed_matrix.h"

// The two ends of a step, for back ends that leave them to the host.
namespace qwick {

// Each row's token's, or the one that it brings.
void look_up_embeddings(const Batch& batch, const PackedMatrix& table, std::span<float> rows);

// Hands a row's results to whoever asked for them.
void deliver(const Batch& batch, const Batch::Output& output, std::span<const float> hidden, std::span<float> logits,
             Sampler& sampler);

}  // namespace qwick
