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
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "start on the GPU");
}

void Stream::select() const { check(cudaSetDevice(card_), "select the GPU"); }

void Stream::wait() const {
  check(cudaStreamSynchronize(handle_), "finish a step");
  loss_of(card_) = false;
}

void Stream::check(cudaError_t status, std::string_view action) const {
  if (status == cudaSuccess) return;
  const std::string what = fmt::format("CUDA could not {}: {}", action, cudaGetErrorString(status));
  // This clears an ordinary error. One that has ruined the context comes back from every later call.
  cudaGetLastError();
  if (handle_ != nullptr && cudaStreamSynchronize(handle_) != cudaSuccess) {
    loss_of(card_) = true;
    fail(ErrorKind::kIo, "{}; the GPU is lost to this process, so start it again, or use --backend cpu", what);
  }
  throw_error(status == cudaErrorMemoryAllocation ? ErrorKind::kOutOfMemory : ErrorKind::kIo, what);
}

bool Stream::is_lost() const { return loss_of(card_); }

}  // namespace qwick::cuda
