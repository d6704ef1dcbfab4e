#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace qwick::cuda {

// A stream of CUDA's runtime, which also judges the errors of the work on it.
class Stream {
 public:
  explicit Stream(int card);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(handle_); }

  cudaStream_t handle() const { return handle_; }
  // The current card is a setting of each thread, and one thread may drive several cards.
  void select() const;
  void wait() const;

  // Throws unless the status is success. No such failure is a request's fault, so none has a kind that would blame it.
  void check(cudaError_t status, std::string_view action) const;
  // A kernel's fault ends all work of this process on the card, whichever stream it was on.
  bool is_lost() const;

 private:
  int card_;
  cudaStream_t handle_ = nullptr;
};

}  // namespace qwick::cuda
