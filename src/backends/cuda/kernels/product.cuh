#pragma once

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/kernels/weights.cuh"

namespace qwick::cuda {

// What one block of a product's grid has to do.
struct Job {
  const ProductPart* part;
  const DeviceMatrix *weight, *gate;
  int block;  // within the part
  int first_token, tokens;
};

QWICK_DEVICE Job job_of_group(const ProductArguments& a, const ExpertGroup& group, int row_block) {
  const DeviceMatrix* weight = a.experts.weights + group.expert;
  const DeviceMatrix* gate = a.epilogue == Epilogue::kGate ? a.experts.gates + group.expert : weight;
  return {a.parts, weight, gate, row_block, group.first, group.count};
}

// For a product over experts, call this only after begin_kernel(), since the routing kernel writes the groups.
QWICK_DEVICE Job find_job(const ProductArguments& a, int row_block, int token_block, int block_tokens) {
  if (a.experts.groups != nullptr) return job_of_group(a, a.experts.groups[token_block], row_block);
  int index = 0;
  while (index + 1 < a.part_count && row_block >= a.parts[index + 1].first_block) ++index;
  const ProductPart* part = a.parts + index;
  const int first = token_block * block_tokens;
  return {part,
          &part->weight,
          a.epilogue == Epilogue::kGate ? &a.gate : &part->weight,
          row_block - part->first_block,
          first,
          smaller(block_tokens, a.rows - first)};
}

}  // namespace qwick::cuda
