#include "backends/cuda/runtime/stream.h"

#include <array>
#include <atomic>

#include "base/error.h"

namespace qwick::cuda {
namespace {

std::atomic<bool>& loss_of(int card) {
  static std::array<std::atomic<bool>, 256> losses;
  return losses.at(card);
}

}  // namespace

Stream::Stream(int card) : card_(card) {
  select();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "start on the GPU");
  handle_.reset(stream);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "start on the GPU");
  mark_.reset(event);
}

void Stream::select() const { check(cudaSetDevice(card_), "select the GPU"); }

void Stream::wait() const {
  check(cudaStreamSynchronize(handle()), "finish a step");
  loss_of(card_) = false;
}

void Stream::mark() const { check(cudaEventRecord(mark_.get(), handle()), "mark the end of a step"); }

void Stream::wait_for_mark() const { check(cudaEventSynchronize(mark_.get()), "finish a step"); }

void Stream::check(cudaError_t status, std::string_view action) const {
  if (status == cudaSuccess) return;
  const std::string what = fmt::format("CUDA could not {}: {}", action, cudaGetErrorString(status));
  // This clears an ordinary error. One that has ruined the context comes back from every later call. Before there is a
  // stream, a failure may only mean that the card is busy or full.
  cudaGetLastError();
  if (handle_ != nullptr ? cudaStreamSynchronize(handle()) != cudaSuccess : is_lost()) {
    loss_of(card_) = true;
    throw DeviceLost(what + "; the GPU is lost to this process, so start it again, or use --backend cpu");
  }
  throw_error(status == cudaErrorMemoryAllocation ? ErrorKind::kOutOfMemory : ErrorKind::kIo, what);
}

bool Stream::is_lost() const { return loss_of(card_); }

}  // namespace qwick::cuda
