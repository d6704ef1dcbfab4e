#include <array>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/kernels/rows.h"

namespace qwick::cuda {

StreamArguments CudaBackend::stream_arguments(Rows streams, const BlockRows& block) const {
  return {.streams = tensors_[streams],
          .input = tensors_[block.input],
          .output = tensors_[block.output],
          .shares = tensors_[block.shares],
          .width = width(block.input),
          .count = width(block.shares)};
}

void CudaBackend::spread_streams(Rows x, Rows streams) {
  queue_.add(stream_kernels().spread, each_stream(width(streams) / width(x)),
             StreamArguments{.streams = tensors_[streams], .input = tensors_[x], .width = width(x)});
}

void CudaBackend::read_streams(Rows streams, const StreamGate& gate, const BlockRows& block) {
  queue_.enter(Operation::kStreams);
  const int all = width(streams), rank = tensors_[gate.down].rows;
  const size_t floats = static_cast<size_t>(rows()) * all;
  auto* gates = floats_.get<float>(floats + static_cast<size_t>(rows()) * rank);
  StreamArguments arguments = stream_arguments(streams, block);
  arguments.norm = tensors_[gate.norm.weight];
  arguments.inject = gate.inject ? tensors_[*gate.inject] : nullptr;
  arguments.normed = more_floats_.get<float>(floats);
  arguments.hidden = gates + floats;
  arguments.gates = gates;
  arguments.rank = rank;
  arguments.epsilon = gate.norm.epsilon;
  const ProductPart down = {.weight = tensors_[gate.down], .out = arguments.hidden, .out_stride = rank};
  const ProductPart up = {.weight = tensors_[gate.up], .out = gates, .out_stride = all};

  queue_.add(stream_kernels().norm, each_stream(arguments.count), arguments);
  multiplier_.run({{{.rows = arguments.normed, .width = all}, rows()}, {&down, 1}});
  queue_.add(stream_kernels().activate, each_stream(1), arguments);
  multiplier_.run({{{.rows = arguments.hidden, .width = rank}, rows()}, {&up, 1}});
  queue_.add(stream_kernels().mix, each_stream(arguments.count), arguments);
}

void CudaBackend::write_streams(const BlockRows& block, Rows streams) {
  queue_.enter(Operation::kStreams);
  queue_.add(stream_kernels().write, each_stream(width(block.shares)), stream_arguments(streams, block));
}

void CudaBackend::add_ngrams(const NgramOp& op, Rows streams) {
  queue_.enter(Operation::kNgrams);
  const int all = width(streams), size = tensors_[op.value].rows;
  auto* keys = more_floats_.get<float>(static_cast<size_t>(rows()) * all);
  auto* values = floats_.get<float>(static_cast<size_t>(rows()) * size);
  const std::array<ProductPart, 2> parts = {{{.weight = tensors_[op.key], .out = keys, .out_stride = all},
                                             {.weight = tensors_[op.value], .out = values, .out_stride = size}}};
  multiplier_.run({{plain_input(op.embedding), rows()}, parts});

  const NgramArguments arguments = {.places = row_places(),
                                    .ring = view_of(shapes_.ngram_ring()),
                                    .streams = tensors_[streams],
                                    .keys = keys,
                                    .values = values,
                                    .key_norm = tensors_[op.key_norm.weight],
                                    .query_norm = tensors_[op.query_norm.weight],
                                    .conv_norm = tensors_[op.conv_norm.weight],
                                    .conv = tensors_[op.conv],
                                    .width = size,
                                    .taps = shapes_.ngrams.taps,
                                    .dilation = shapes_.ngrams.dilation,
                                    .epsilon = op.key_norm.epsilon};
  queue_.add(stream_kernels().gate_ngrams, each_stream(all / size), arguments);
  queue_.add(stream_kernels().convolve_ngrams, each_stream(all / size), arguments);
  queue_.add(remember_kernel(), {{rows()}, kRowThreads},
             RememberArguments{.places = arguments.places, .ring = arguments.ring, .left = keys, .left_width = all});
}

}  // namespace qwick::cuda
