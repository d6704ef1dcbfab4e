#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

namespace qwick::cuda {

// A stream of CUDA's runtime, which also judges the errors of the work on it.
class Stream {
 public:
  explicit Stream(int card);

  cudaStream_t handle() const { return handle_.get(); }
  // The current card is a setting of each thread, and one thread may drive several cards.
  void select() const;
  void wait() const;
  // As Device::mark() and Device::wait_for_mark().
  void mark() const;
  void wait_for_mark() const;

  // Throws unless the status is success. No such failure is a request's fault, so none has a kind that would blame it.
  void check(cudaError_t status, std::string_view action) const;
  // A kernel's fault ends all work of this process on the card, whichever stream it was on.
  bool is_lost() const;

 private:
  struct Destroy {
    void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };

  int card_;
  std::unique_ptr<CUstream_st, Destroy> handle_;
  std::unique_ptr<CUevent_st, Destroy> mark_;
};

}  // namespace qwick::cuda
