#include <gtest/gtest.h>

#include <cstring>
#include <numeric>

#include "backends/khronos/khronos_backend.h"

// Steps of real sizes, on a simulated GPU that computes nothing and has a clock of its own.
namespace qwick::test {
namespace {

using khronos::Command;

// It works a kernel's time out from what the kernel is given, and not from the work that the back end announces.
class TimedDevice final : public khronos::Device {
 public:
  explicit TimedDevice(double speed, std::uint64_t buffer_bytes = INT32_MAX)
      : Device({.buffer_bytes = buffer_bytes, .shared_bytes = 32 << 10, .grid_side = 65535}),
        multiply_adds_a_second(speed),
        groups_at_once_(speed < 1e10 ? 4 : 32) {
    pace().clock = [this] { return now; };
  }

  std::uint64_t free_bytes() const override { return UINT64_MAX; }
  khronos::Buffer allocate(size_t /*bytes*/) override { return {}; }
  void release(khronos::Buffer /*buffer*/) noexcept override {}

  double multiply_adds_a_second;
  int visible_keys = 0;
  int longest_sequence = 0;                // in rows
  int chosen_expert = 0, assignments = 0;  // Every token-expert pair goes to the piece that holds this expert.
  double now = 0;
  std::vector<double> submissions;  // their seconds
  double longest_upload = 0;
  int waits = 0;

 private:
  khronos::Pipeline compile(const khronos::Program& program) override {
    programs_.push_back(program);
    return static_cast<khronos::Pipeline>(programs_.size() - 1);
  }

  void execute(const khronos::Submission& submission) override {
    if (submission.commands.empty()) {
      // Writes go at the speed of one lane of PCIe 1.
      double bytes = 0;
      for (const khronos::Write& write : submission.writes) bytes += write.range.size;
      longest_upload = std::max(longest_upload, bytes / 2e8);
      return;
    }
    ++waits;
    submissions.push_back(0);
    for (const Command& command : submission.commands) {
      if (command.starts_part) submissions.push_back(0);
      // Fewer groups than the GPU runs at once take as long as that many.
      const int busy = busy_along_y(command);
      const double groups = busy == 0 ? 0 : std::max(groups_at_once_, 1.0 * command.grid[0] * busy * command.grid[2]);
      const double seconds = 5e-6 + groups * work_of_group(command) / multiply_adds_a_second;
      submissions.back() += seconds;
      now += seconds;
    }
  }

  template <class Arguments>
  static Arguments arguments_of(const Command& command) {
    Arguments arguments;
    std::memcpy(&arguments, command.arguments.data(), sizeof(arguments));
    return arguments;
  }

  // The experts' jobs that have tokens come first, and the others take no time.
  int busy_along_y(const Command& command) const {
    const auto& [kernel, variant] = programs_.at(static_cast<size_t>(command.pipeline));
    const auto arguments = arguments_of<khronos::ProductArguments>(command);
    if (!kernel.ends_with("_product") || arguments.experts == 0) return command.grid[1];
    if (chosen_expert < arguments.first_expert || chosen_expert >= arguments.first_expert + arguments.experts) return 0;
    const int jobs = assignments / (variant.tokens * (kernel == "wide_product" ? khronos::kWideLanes : 1));
    return std::clamp(jobs - command.first_group[1], 0, command.grid[1]);
  }

  // Attention and DeltaNet are ten times less efficient than a wide product here, and a narrow product four times.
  double work_of_group(const Command& command) const {
    const auto& [kernel, variant] = programs_.at(static_cast<size_t>(command.pipeline));
    if (kernel == "attend") {
      const auto arguments = arguments_of<khronos::AttentionArguments>(command);
      const int keys = std::min(visible_keys - arguments.pass_start, arguments.pass_keys);
      const int spans = khronos::divide_up(keys, khronos::kThreads * arguments.splits);
      return 10.0 * 2 * khronos::kRunQueries * variant.head_dim * khronos::kThreads * spans;
    }
    if (kernel == "delta_rule") return 10.0 * 4 * khronos::kStripColumns * variant.head_dim * longest_sequence;
    if (!kernel.ends_with("_product")) return 20'000;
    const auto arguments = arguments_of<khronos::ProductArguments>(command);
    const double columns = std::min(arguments.columns, arguments.split_blocks * kBlockColumns);
    const int narrow_rows = 4 << arguments.slice_shift;
    return columns * variant.tokens *
           (kernel == "wide_product" ? khronos::kWideRows * khronos::kWideLanes : 4 * narrow_rows);
  }

  double groups_at_once_;
  std::vector<khronos::Program> programs_;
};

// Layers with the sizes of Qwen3-4B's.
class TimedModel {
 public:
  static constexpr int kWidth = 2560, kHidden = 9728, kMostTokens = 1 << 18;

  TimedModel(double multiply_adds_a_second, int max_rows, int kv_heads = 8)
      : device(std::make_shared<TimedDevice>(multiply_adds_a_second)) {
    backend_.configure({.attention = {.layers = 1, .heads = 32, .kv_heads = kv_heads, .head_dim = 128}}, max_rows);
    std::iota(pages_.begin(), pages_.end(), 0);
    backend_.allocate_cache(pages_for(kv_heads > 8 ? max_rows : kMostTokens), 0);
    x_ = backend_.add_rows(kWidth);
    attention_ = {.q = backend_.add_rows(4096),
                  .k = backend_.add_rows(128 * kv_heads),
                  .v = backend_.add_rows(128 * kv_heads),
                  .out = backend_.add_rows(4096)};
    const Matrix up = backend_.add_matrix({Format::kLinear4, kHidden, kWidth, tiles_.data()});
    mlp_ = {up, up, backend_.add_matrix({Format::kLinear4, kWidth, kHidden, tiles_.data()})};
  }

  // Returns the seconds of the longest submission. In a picture, every row sees all others.
  double step(int rows, int past, int layers = 36, bool is_picture = false) {
    Batch batch;
    batch.add_text(std::vector<Token>(rows), past, std::span(pages_).first(pages_for(past + rows)), kNoSlot);
    batch.visible_tokens = is_picture ? rows : 0;
    device->visible_keys = past + rows;
    device->submissions.clear();
    device->waits = 0;
    backend_.begin(batch);
    for (int layer = 0; layer < layers; ++layer) {
      backend_.attention(attention_);
      backend_.mlp(x_, std::nullopt, mlp_, x_);
    }
    backend_.finish();
    return std::ranges::max(device->submissions);
  }

  double mean_submission() const {
    const std::vector<double>& seconds = device->submissions;
    return std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(seconds.size());
  }

  const std::shared_ptr<TimedDevice> device;

 private:
  khronos::KhronosBackend backend_{device};
  std::vector<PageId> pages_ = std::vector<PageId>(pages_for(kMostTokens));
  std::vector<std::byte> tiles_{packed_bytes(Format::kLinear4, kHidden, kWidth)};
  Rows x_{};
  AttentionOp attention_;
  Mlp mlp_;
};

// A part may be a little longer than its estimate, since a small piece of a launch does not fill the GPU.
constexpr double kLongest = 0.3;
// These are the GPU of a TV box, that of a good ARM board, a small integrated one, and a large card.
constexpr double kTvBox = 5e9, kBoard = 5e10, kIntegrated = 2e11, kCard = 1e13;

TEST(Watchdog, IsNotApproachedFromTheFirstStepOnNorAfterAJumpToGreatDepth) {
  for (const double speed : {kTvBox, kBoard, kIntegrated, kCard}) {
    TimedModel model(speed, 256);
    EXPECT_LT(model.step(256, 0), kLongest) << speed;
    EXPECT_LT(model.step(1, 256), kLongest) << speed;
    EXPECT_LT(model.step(48, 257), kLongest) << speed;
    // A prompt that comes from the cache on disk starts deep, and one layer's attention then takes up to 100 s.
    EXPECT_LT(model.step(256, 250'000, 2), kLongest) << speed;
    EXPECT_LT(model.step(3, 260'000), kLongest) << speed;
  }
}

TEST(Watchdog, IsNotApproachedByALargePicture) {
  for (const double speed : {kBoard, kCard}) {
    EXPECT_LT(TimedModel(speed, 16384, 32).step(16384, 0, 2, /*is_picture=*/true), kLongest) << speed;
  }
}

// Runs a step of 256 rows, and returns the seconds of the longest submission since the device was made.
double longest_submission(const TimedDevice& device, Backend& backend, const std::function<void()>& layer) {
  const std::vector<PageId> pages(pages_for(256));
  Batch batch;
  batch.add_text(std::vector<Token>(256), 0, pages, 0);
  backend.begin(batch);
  for (int i = 0; i < 8; ++i) layer();
  backend.finish();
  return std::max(std::ranges::max(device.submissions), device.longest_upload);
}

TEST(Watchdog, IsNotApproachedByDeltaNet) {
  constexpr MixerShapes::DeltaNet kShape = {
      .layers = 1, .key_heads = 16, .value_heads = 32, .key_dim = 128, .value_dim = 128, .conv_kernel = 4};
  for (const double speed : {kTvBox, kBoard}) {
    const auto device = std::make_shared<TimedDevice>(speed);
    device->longest_sequence = 256;
    khronos::KhronosBackend backend(device);
    backend.configure({.delta_net = kShape}, 256);
    backend.allocate_cache(1, 1);
    const std::vector<float> zeros(size_t{4} * kShape.channels());
    const Vector vector = backend.add_vector(zeros);
    const Rows rows = backend.add_rows(kShape.channels());
    const DeltaNetOp op = {0, rows, rows, rows, rows, vector, vector, vector, {vector}, rows};
    EXPECT_LT(longest_submission(*device, backend, [&] { backend.delta_net(op); }), kLongest) << speed;
  }
}

// The buffers are so small that each matrix of the experts is in eight pieces. A piece whose experts nobody has chosen
// is done at once, which must not pass for the GPU's speed.
TEST(Watchdog, IsNotApproachedByExpertsHoweverUnevenlyTheyAreChosen) {
  constexpr int kWidth = 2048, kHidden = 768, kExperts = 256, kChoices = 8;
  const std::vector<std::byte> tiles(packed_bytes(Format::kLinear4, kHidden, kWidth));
  for (const double speed : {kTvBox, kBoard}) {
    for (const int chosen : {0, kExperts - 1}) {
      const auto device = std::make_shared<TimedDevice>(speed, kExperts / 8 * tiles.size());
      device->chosen_expert = chosen;
      device->assignments = 256 * kChoices;
      khronos::KhronosBackend backend(device);
      backend.configure({}, 256);
      backend.allocate_cache(1, 1);
      const Matrix up = backend.add_matrix({Format::kLinear4, kHidden, kWidth, tiles.data()});
      const Mlp expert = {up, up, backend.add_matrix({Format::kLinear4, kWidth, kHidden, tiles.data()})};
      const Mixture mixture = {.router = backend.add_matrix({Format::kLinear4, kExperts, kWidth, tiles.data()}),
                               .experts = std::vector(kExperts, expert),
                               .experts_per_token = kChoices};
      const Rows x = backend.add_rows(kWidth);
      EXPECT_LT(longest_submission(*device, backend, [&] { backend.mixture(x, std::nullopt, mixture, x); }), kLongest)
          << speed << " with expert " << chosen;
    }
  }
}

TEST(Watchdog, IsNotApproachedByUploadingAMatrix) {
  const auto device = std::make_shared<TimedDevice>(kTvBox);
  khronos::KhronosBackend backend(device);
  backend.configure({}, 256);
  backend.allocate_cache(1, 1);
  const std::vector<std::byte> tiles(packed_bytes(Format::kLinear4, 65536, 2048));
  const Matrix weight = backend.add_matrix({Format::kLinear4, 65536, 2048, tiles.data()});
  const Rows in = backend.add_rows(2048), out = backend.add_rows(65536);
  EXPECT_LT(longest_submission(*device, backend, [&] { backend.multiply(in, weight, out, 1); }), kLongest);
}

TEST(Watchdog, IsNotApproachedAgainOnceTheGpuIsSeenToHaveSlowed) {
  TimedModel model(kIntegrated, 256);
  for (const int past : {0, 256}) model.step(256, past);
  model.device->multiply_adds_a_second /= 4;
  EXPECT_LT(model.step(256, 512), 4 * kLongest);
  EXPECT_LT(model.step(256, 768), kLongest);
}

TEST(Watchdog, CostsFewSubmissionsAndFewerWaitsOnceTheGpuHasBeenMeasured) {
  TimedModel card(kCard, 1024);
  card.step(1024, 0);
  EXPECT_LE(card.device->waits, 8);
  card.step(1024, 1024);
  EXPECT_GT(card.mean_submission(), 0.08);
  EXPECT_EQ(card.device->waits, 1);
  for (const int past : {2048, 2049}) card.step(1, past);
  EXPECT_EQ(card.device->submissions.size(), 1U);

  TimedModel integrated(kIntegrated, 256);
  for (const int past : {0, 256}) integrated.step(256, past);
  EXPECT_GT(integrated.mean_submission(), 0.08);
}

}  // namespace
}  // namespace qwick::test
