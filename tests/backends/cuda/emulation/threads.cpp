#include "backends/cuda/emulation/threads.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <deque>
#include <utility>
#include <vector>

#include "base/error.h"

namespace qwick::cuda::emulation {
namespace {

using Fibre = boost::context::fiber;

struct Meeting {
  int present = 0;
  unsigned held = 0;  // how many times
};

struct Copy {
  void* to;
  const void* from;
  int group;
};

struct Thread {
  Fibre fibre, scheduler;
  bool is_done = true;
  const Meeting* meeting = nullptr;
  unsigned awaited = 0;
  std::vector<Copy> copies;
  int copy_groups = 0;
};

struct Warp {
  Meeting meeting;
  Offers offers;
  void (*purpose)(Offers&) = nullptr;
};

// Fibres are kept from block to block, since their stacks are dear.
struct Machine {
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() {
    body = nullptr;
    for (Thread& thread : threads) thread.fibre = std::move(thread.fibre).resume();
  }

  std::deque<Thread> threads;
  std::array<Warp, 32> warps;
  Meeting block;
  bool answers = false, answer = false;
  const std::function<void()>* body = nullptr;
} machine;

void give_way(Thread& thread) { thread.scheduler = std::move(thread.scheduler).resume(); }

void add_thread() {
  constexpr size_t kStackBytes = 256 << 10;
  Thread& thread = machine.threads.emplace_back();
  thread.fibre =
      Fibre(std::allocator_arg, boost::context::protected_fixedsize_stack(kStackBytes), [&](Fibre&& scheduler) {
        thread.scheduler = std::move(scheduler);
        while (machine.body != nullptr) {
          (*machine.body)();
          thread.is_done = true;
          give_way(thread);
        }
        return std::move(thread.scheduler);
      });
}

template <class Settle>
void meet(Meeting& meeting, int expected, const Settle& settle) {
  Thread& thread = machine.threads[where.thread];
  thread.meeting = &meeting;
  thread.awaited = meeting.held + 1;
  if (++meeting.present == expected) {
    settle();
    meeting = {0, thread.awaited};
  }
  give_way(thread);
}

int in_turn(int index, int count) { return runs_backwards ? count - 1 - index : index; }

// Returns whether any of its threads could run.
bool run_warp(int warp) {
  bool has_run = false;
  for (int i = 0; i < kWarpThreads; ++i) {
    where.thread = warp * kWarpThreads + in_turn(i, kWarpThreads);
    Thread& thread = machine.threads[where.thread];
    if (thread.is_done || (thread.meeting != nullptr && thread.meeting->held != thread.awaited)) continue;
    thread.meeting = nullptr;
    thread.fibre = std::move(thread.fibre).resume();
    has_run = true;
  }
  return has_run;
}

void run_block() {
  const int warps = where.threads / kWarpThreads;
  for (int i = 0; i < where.threads; ++i) {
    machine.threads[i].is_done = false;
    machine.threads[i].copies.clear();
  }
  for (bool has_run = true; std::exchange(has_run, false);) {
    for (int i = 0; i < warps; ++i) {
      while (run_warp(in_turn(i, warps))) has_run = true;
    }
  }
  for (int i = 0; i < where.threads; ++i)
    QWICK_ASSERT(machine.threads[i].is_done && "a barrier was not reached by all");
}

}  // namespace

void run_grid(const Launch& launch, const std::function<void()>& thread) {
  const Grid& grid = launch.grid;
  while (std::ssize(machine.threads) < launch.threads) add_thread();
  machine.body = &thread;
  const int blocks = grid.x * grid.y * grid.z;
  for (int i = 0; i < blocks; ++i) {
    // Of the exact size, for the sanitizer, and full of NaN.
    std::vector<std::byte> shared_memory(launch.shared_bytes, std::byte{0xFF});
    const int block = in_turn(i, blocks);
    where = {0,
             launch.threads,
             {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y},
             grid,
             shared_memory.data()};
    run_block();
    QWICK_ASSERT(where.has_waited && "on a GPU this block could overtake the kernel before it");
  }
}

bool meet_block(bool answer) {
  machine.answers = machine.answers || answer;
  meet(machine.block, where.threads, [] { machine.answer = std::exchange(machine.answers, false); });
  return machine.answer;
}

Offer& own_offer() { return machine.warps[where.thread / kWarpThreads].offers[where.thread % kWarpThreads]; }

void meet_warp(void (*settle)(Offers&)) {
  Warp& warp = machine.warps[where.thread / kWarpThreads];
  if (warp.meeting.present == 0) warp.purpose = settle;
  QWICK_ASSERT(warp.purpose == settle);
  meet(warp.meeting, kWarpThreads, [&] { settle(warp.offers); });
}

void start_copy(void* to, const void* from) {
  Thread& thread = machine.threads[where.thread];
  thread.copies.push_back({to, from, thread.copy_groups});
  // Whoever still reads the place, or reads it too soon, gets NaN.
  *static_cast<Words*>(to) = {{~0U, ~0U, ~0U, ~0U}};
}

void close_copy_group() { ++machine.threads[where.thread].copy_groups; }

void finish_copy_groups(int left_running) {
  Thread& thread = machine.threads[where.thread];
  std::erase_if(thread.copies, [&](const Copy& copy) {
    if (copy.group >= thread.copy_groups - left_running) return false;
    *static_cast<Words*>(copy.to) = copy.from != nullptr ? *static_cast<const Words*>(copy.from) : Words{};
    return true;
  });
}

}  // namespace qwick::cuda::emulation
