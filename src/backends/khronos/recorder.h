#pragma once

#include <cstring>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "backends/khronos/arena.h"
#include "backends/khronos/submitter.h"

namespace qwick::khronos {

constexpr int divide_up(int count, int each) { return (count + each - 1) / each; }

// Collects a step's tables and commands, so that the device gets them at once.
class Recorder {
 public:
  explicit Recorder(Device& device) : device_(device), memory_(device, Arena::Sizes::kVarying), submitter_(device) {}

  Device& device() const { return device_; }
  // Forgets whatever a step that failed has left.
  void begin();

  // The ranges from take() and stage() last until the next step. Staged values are uploaded before any command runs.
  Range take(size_t bytes) { return memory_.take(bytes); }
  template <class T>
  Range stage(const std::vector<T>& values) {
    return stage(std::as_bytes(std::span(values)));
  }
  // As stage(), into a range of the caller's.
  void write(std::span<const std::byte> bytes, Range to);

  // Announces the work of the next launch, which every kernel but a light one must do.
  void expect_work(Work work) { next_work_ = work; }
  // An empty range stands for one that the kernel will not touch.
  template <class Arguments>
  void launch(const Program& program, Grid grid, std::initializer_list<Range> ranges, const Arguments& arguments) {
    static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= sizeof(Command::arguments));
    add_launch(program, grid, ranges, std::as_bytes(std::span(&arguments, 1)));
  }
  // Lets the next launch overlap those since the last barrier. None of them may write memory that another one uses.
  void overlap() { overlaps_ = true; }
  void copy(Range from, Range to);
  // The read happens once all commands have run.
  void read(Range from, void* to);

  // Runs what has been collected, and waits. The host runs `meanwhile` before it starts to wait.
  void submit(const std::function<void()>& meanwhile = nullptr);

 private:
  Range stage(std::span<const std::byte> bytes);
  void add_launch(const Program& program, Grid grid, std::span<const Range> ranges,
                  std::span<const std::byte> arguments);
  void clear();

  Device& device_;
  Arena memory_;
  Submitter submitter_;
  std::vector<std::byte> staged_;  // what the writes hold, end to end
  std::vector<Write> writes_;
  std::vector<Command> commands_;
  std::vector<Work> work_;  // of each command
  std::vector<Read> reads_;
  Work next_work_;
  bool overlaps_ = false;
};

}  // namespace qwick::khronos
