#pragma once

#include <array>
#include <functional>

#include "backends/cuda/device.h"
#include "backends/cuda/kernels/words.h"

// Runs a grid on the host, a block at a time and with a fibre for each thread. A thread runs until it has to wait for
// others, so one that lacks a barrier reads what has not been written yet.
namespace qwick::cuda::emulation {

struct Where {
  int thread, threads;
  Grid block, grid;
  std::byte* shared_memory;
  bool has_waited = false;  // whether a thread of the block has waited for the kernels before it
};
inline Where where;

// Blocks and threads take their turns from the last to the first, which shows the races that the usual order hides.
inline bool runs_backwards = false;

void run_grid(const Launch& launch, const std::function<void()>& thread);

// Returns whether any thread answered true.
bool meet_block(bool answer);

// What a lane brings to a meeting of its warp, and what it takes away.
struct Offer {
  Fragment a;
  Words b;
  float sums[4];
  const std::byte* address;
  Word value;
  int lane;
  Word result;
};
using Offers = std::array<Offer, kWarpThreads>;
// The last lane to come calls `settle`. All must come, and for the same purpose.
Offer& own_offer();
void meet_warp(void (*settle)(Offers&));

// An asynchronous copy happens as late as it may.
void start_copy(void* to, const void* from);
void close_copy_group();
void finish_copy_groups(int left_running);

}  // namespace qwick::cuda::emulation
