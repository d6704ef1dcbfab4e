#pragma once

#include <span>

#include "ops/batch.h"
#include "quant/packed_matrix.h"

// The embedding lookup that begins a step and the sampling that ends it, for back ends that do them on the host.
namespace qwick {

// Fills each row with its token's embedding, or with the embedding that the batch injects for that row.
void look_up_embeddings(const Batch& batch, const PackedMatrix& table, std::span<float> rows);

// Fills in whatever `output` asks for, from a row's hidden state and logits.
void deliver(const Batch& batch, const Batch::Output& output, std::span<const float> hidden, std::span<float> logits,
             Sampler& sampler);

}  // namespace qwick
