#include <gtest/gtest.h>

#include "backends/khronos/khronos_backend.h"
#include "backends/khronos/open.h"
#include "backends/khronos/recorder.h"
#include "backends/khronos/spy.h"
#include "backends/khronos/tested_device.h"
#include "backends/vulkan/context.h"
#include "base/os/process.h"
#include "models/tiny_model.h"
#include "support/errors.h"
#include "support/system.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

class Driver : public testing::Test {
 protected:
  void TearDown() override { spy = {}; }

  // A kernel that is quick to compile.
  static void add(khronos::Recorder& recorder, khronos::Range value, khronos::Range sum) {
    recorder.launch({"add_rows"}, {1, 1, 1}, {value, recorder.stage(std::vector{0}), sum}, khronos::WidthArguments{1});
  }
  // On a device of its own.
  float one_plus_two(const khronos::KernelCache& cache = {}) const {
    const std::shared_ptr<khronos::Device> device = adapter.open(adapter.facts, cache);
    khronos::Recorder recorder(*device);
    const khronos::Range x = recorder.stage(std::vector{1.0F});
    add(recorder, recorder.stage(std::vector{2.0F}), x);
    float sum = 0;
    recorder.read(x.part(0, sizeof(sum)), &sum);
    recorder.submit();
    return sum;
  }

  // Its clock stands still, so how a step is cut does not depend on how busy this machine is.
  std::shared_ptr<khronos::Device> open_without_time() const {
    std::shared_ptr<khronos::Device> device = adapter.open(adapter.facts, {});
    device->pace().clock = [] { return 0.0; };
    return device;
  }
  // Adds one five times, and announces each addition as two fifths of a submission. Returns the sum.
  static float count_to_five(khronos::Device& device) {
    khronos::Recorder recorder(device);
    const khronos::Range one = recorder.stage(std::vector{1.0F}), x = recorder.stage(std::vector{0.0F});
    for (int i = 0; i < 5; ++i) {
      recorder.expect_work({0.4 * device.facts().tuning.submission_seconds() / khronos::Pace::kFirstSecondsPerWork});
      add(recorder, one, x);
    }
    float sum = 0;
    recorder.read(x.part(0, sizeof(sum)), &sum);
    recorder.submit();
    return sum;
  }

  khronos::Adapter adapter = tested_adapter(spying_loader());
  const TemporaryFolder folder;
};

TEST_F(Driver, GetsAStepWholeAndIsWaitedForOnce) {
  khronos::KhronosBackend backend(open_without_time());
  Feeder feeder(tiny_model("qwen3_5_moe", Quantization::kBf16), backend);
  const std::vector<Token> tokens(10, 7);
  feeder.run(std::span(tokens).first(2), kOneByOne);  // which uploads the weights
  spy = {};
  feeder.run(tokens, kOneByOne);
  EXPECT_EQ(spy.submissions, 10);
  EXPECT_EQ(spy.waits, 10);
  EXPECT_EQ(spy.recordings, 0);
}

TEST_F(Driver, ALostDeviceAndAFailedAllocationAreClearErrors) {
  spy.is_lost = true;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "the device was lost", [&] { one_plus_two(); }));
  spy = {.is_out_of_memory = true};
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "it is out of memory", [&] { one_plus_two(); }));
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, adapter.facts.name, [&] { one_plus_two(); }));
}

TEST_F(Driver, ALossShowsInTheBackEndEvenIfTheDriverReportsNone) {
  const std::unique_ptr<Backend> backend = open_backend(adapter, {});
  backend->configure({}, 1);
  const Rows x = backend->add_rows(1);
  backend->upload(std::vector{1.0F}, x);
  EXPECT_FALSE(backend->is_lost());
  spy = {.is_lost = tested_api() != "vulkan", .dropped_submission = 1};
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "the device was lost", [&] { backend->upload(std::vector{2.0F}, x); }));
  EXPECT_TRUE(backend->is_lost());
  spy = {};
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "the device was lost", [&] { backend->upload(std::vector{2.0F}, x); }));
  EXPECT_TRUE(backend->is_lost());
}

// After an error of this kind, `auto` goes on to the next device.
TEST_F(Driver, ADeviceThatCannotStartIsUnsupported) {
  spy.fails_to_start = true;
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "could not start", [&] { one_plus_two(); }));
}

// A kernel is compiled when a request first needs it, and the server would answer kUnsupported with a 400.
TEST_F(Driver, AFailureInCompilingIsNotBlamedOnTheRequestAndALossThereShows) {
  const std::shared_ptr<khronos::Device> device = open_without_time();
  spy.fails_to_compile = true;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "could not compile the add_rows kernel", [&] { count_to_five(*device); }));
  EXPECT_FALSE(device->is_lost());
  spy.is_lost_in_compiling = true;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "the device was lost", [&] { count_to_five(*device); }));
  EXPECT_TRUE(device->is_lost());
}

TEST_F(Driver, GetsAStepInPartsIfItWouldBeTakenForAHangAndIsStillWaitedForOnce) {
  EXPECT_EQ(count_to_five(*open_without_time()), 5);
  EXPECT_EQ(spy.submissions + spy.flushes, 3);
  EXPECT_EQ(spy.waits, 1);
}

TEST_F(Driver, ACancelledPartIsNoticedThoughTheLastOneRan) {
  if (tested_api() != "vulkan") GTEST_SKIP() << "OpenCL's drivers report it";
  spy.dropped_submission = 2;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "it was cut short", [&] { count_to_five(*open_without_time()); }));
}

TEST_F(Driver, ResultsAreReadFromCachedMemoryEvenIfThatIsNotCoherent) {
  if (tested_api() != "vulkan" || adapter.facts.kind != khronos::DeviceKind::kSoftware) {
    GTEST_SKIP() << "it needs lavapipe's memory, which is of every type at once";
  }
  spy.lacks_coherent_cache = true;
  EXPECT_EQ(one_plus_two(), 3);
  EXPECT_EQ(spy.cached_allocations, 2) << "for the results, and for the parts' counters";
}

// Invalidating takes time for every line of the cache, and the memory stays as large as the largest result so far.
TEST_F(Driver, OnlyWhatIsReadIsInvalidated) {
  if (tested_api() != "vulkan" || adapter.facts.kind != khronos::DeviceKind::kSoftware) {
    GTEST_SKIP() << "it needs lavapipe's memory, which is of every type at once";
  }
  spy.lacks_coherent_cache = true;
  const std::shared_ptr<khronos::Device> device = open_without_time();
  khronos::Recorder recorder(*device);
  for (const size_t count : {100'000, 65}) {
    const std::vector<size_t> values(count, count);
    std::vector<size_t> results(count);
    recorder.read(recorder.stage(values).part(0, sizeof(size_t) * count), results.data());
    spy.invalidated_bytes = 0;
    recorder.submit();
    EXPECT_TRUE(results == values) << count;
  }
  EXPECT_LT(spy.invalidated_bytes, 1024U);
}

// Only a barrier keeps a step's first command from reading its tables before they have arrived.
TEST(Recorder, ForgetsAnOverlapThatAFailedStepAskedFor) {
  struct Listener final : khronos::Device {
    Listener() : Device({.buffer_bytes = 1 << 20}) {}
    std::uint64_t free_bytes() const override { return 0; }
    khronos::Buffer allocate(size_t /*bytes*/) override { return {}; }
    void release(khronos::Buffer /*buffer*/) noexcept override {}
    khronos::Pipeline compile(const khronos::Program& /*program*/) override { return {}; }
    void execute(const khronos::Submission& submission) override { has_waited = submission.commands[0].waits; }
    bool has_waited = false;
  } device;
  khronos::Recorder recorder(device);
  recorder.overlap();
  recorder.begin();
  recorder.copy(recorder.stage(std::vector{1}), recorder.take(khronos::kRangeAlignment));
  recorder.submit();
  EXPECT_TRUE(device.has_waited);
}

TEST(QueueFamily, ThatCannotDrawIsPreferred) {
  constexpr VkQueueFamilyProperties kAll = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT},
                                    kCopies = {VK_QUEUE_TRANSFER_BIT}, kComputes = {VK_QUEUE_COMPUTE_BIT};
  EXPECT_EQ(vulkan::choose_queue_family(std::array{kAll, kCopies, kComputes}, true), 2U);
  EXPECT_EQ(vulkan::choose_queue_family(std::array{kAll, kCopies, kComputes}, false), 0U);
  EXPECT_EQ(vulkan::choose_queue_family(std::array{kCopies, kAll}, true), 1U);
  EXPECT_EQ(vulkan::choose_queue_family(std::array{kCopies}, true), std::nullopt);
}

TEST_F(Driver, AKernelComesFromTheCacheUnlessThatIsDamagedOrStale) {
  const khronos::KernelCache cache(folder.path());
  const auto is_from_cache = [&] {
    spy = {};
    EXPECT_EQ(one_plus_two(cache), 3);
    EXPECT_EQ(spy.compiled_afresh + spy.compiled_from_cache, 1);
    return spy.compiled_from_cache == 1;
  };
  EXPECT_FALSE(is_from_cache());
  EXPECT_TRUE(is_from_cache());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
    if (entry.is_regular_file()) fs::resize_file(entry, entry.file_size() - 1);
  }
  EXPECT_FALSE(is_from_cache());
  EXPECT_TRUE(is_from_cache());
  adapter.facts.versions += " and a newer driver";
  EXPECT_FALSE(is_from_cache());
  EXPECT_EQ(one_plus_two(khronos::KernelCache("/dev/null/store")), 3);
}

TEST_F(Driver, ALoaderThatLacksFunctionsIsRefused) {
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported,
                         tested_api() == "vulkan" ? utf8_of(vulkan_loader().names[0]) : "needs OpenCL 1.2",
                         [] { tested_adapter([](const char* /*name*/) { return nullptr; }); }));
}

// Or their silence in the other tests would mean nothing.
TEST_F(Driver, TheValidationLayersNoticeAMissingBarrier) {
  if (tested_api() != "vulkan" || !environment("VK_INSTANCE_LAYERS")) GTEST_SKIP() << "they are not in use";
  if (kIsWindows) GTEST_SKIP() << "under wine they are Linux's, and write where this program cannot read";
  khronos::Recorder recorder(*tested_device());
  const khronos::Range first = recorder.take(sizeof(float)), second = recorder.take(sizeof(float));
  add(recorder, first, second);
  recorder.overlap();
  add(recorder, second, first);
  testing::internal::CaptureStdout();
  recorder.submit();
  EXPECT_NE(testing::internal::GetCapturedStdout().find("SYNC-HAZARD"), std::string::npos);
}

}  // namespace
}  // namespace qwick::test
